# What is compiled for real GPUs. scripts/gpu-check runs the program; CTest does not, as it needs one.
add_executable(cuda_test $<TARGET_OBJECTS:cuda_tests> ../probe.cu)
add_dependencies(cuda_test cuda_tests)
target_link_libraries(cuda_test PRIVATE nybble_nvidia nybble_test_support)

file(GLOB installed ${PROJECT_SOURCE_DIR}/.venv/lib/python*/site-packages/nvidia/cu*/bin)
find_program(NYBBLE_CUOBJDUMP cuobjdump HINTS ${CUDAToolkit_BIN_DIR} ${installed} REQUIRED)
add_test(NAME cuda_machine_code
         COMMAND ${Python_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/check_machine_code.py
                 ${NYBBLE_CUOBJDUMP} $<TARGET_OBJECTS:nybble_cuda>
         COMMAND_EXPAND_LISTS)
set_tests_properties(cuda_machine_code PROPERTIES LABELS cuda)
