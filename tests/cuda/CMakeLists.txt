# The CUDA back end with an emulator in place of the driver. Without NYBBLE_CUDA it is not built, but
# is still described, so that clang-tidy can read the kernels.
if(NYBBLE_SANITIZE)
  return()
endif()

set(backend ${PROJECT_SOURCE_DIR}/src/backends/cuda)
file(GLOB kernels CONFIGURE_DEPENDS ${backend}/kernels/*.cu)
set_source_files_properties(${kernels} probe.cu PROPERTIES LANGUAGE CXX)
add_library(nybble_cuda_emulated OBJECT EXCLUDE_FROM_ALL ${kernels} ${backend}/discover.cpp
  ${backend}/gpu.cpp ${backend}/staging.cpp emulator/driver.cpp emulator/threads.cpp
  emulator/warp_steps.cpp)
set_target_properties(nybble_cuda_emulated PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_include_directories(nybble_cuda_emulated PUBLIC emulator .. ${PROJECT_SOURCE_DIR}/src
                           ${PROJECT_SOURCE_DIR}/include)
# A GPU faults on a load that is not aligned.
target_compile_options(nybble_cuda_emulated PUBLIC -Wno-unknown-pragmas -fno-strict-aliasing
  PRIVATE -O2 -fsanitize=alignment -fsanitize-undefined-trap-on-error)

add_library(cuda_tests OBJECT EXCLUDE_FROM_ALL instructions_test.cpp products_test.cpp runtime_test.cpp)
target_link_libraries(cuda_tests PRIVATE nybble_test_support)
target_precompile_headers(cuda_tests REUSE_FROM nybble_test_support)
add_library(cuda_emulator_tests OBJECT EXCLUDE_FROM_ALL probe.cu emulator/emulator_test.cpp)
target_link_libraries(cuda_emulator_tests PRIVATE nybble_cuda_emulated nybble_test_support)

if(NOT NYBBLE_CUDA)
  return()
endif()
find_package(Boost REQUIRED COMPONENTS context)
target_link_libraries(nybble_cuda_emulated PUBLIC Boost::context)

# The emulator's objects come first, so the linker takes none of the real back end's.
function(nybble_emulated_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "OBJECTS;LIBRARIES;ORDERS")
  list(TRANSFORM arg_OBJECTS REPLACE "(.+)" "$<TARGET_OBJECTS:\\1>" OUTPUT_VARIABLE objects)
  add_executable(${name}_emulated_test ${objects})
  add_dependencies(${name}_emulated_test ${arg_OBJECTS})
  target_link_libraries(${name}_emulated_test PRIVATE nybble_cuda_emulated nybble_test_support ${arg_LIBRARIES})
  foreach(order IN LISTS arg_ORDERS)
    add_test(NAME cuda_${name}_${order}
             COMMAND ${name}_emulated_test --gtest_brief=1 "--gtest_filter=*/cuda*:Cuda*")
    set_tests_properties(cuda_${name}_${order} PROPERTIES LABELS cuda
                         FAIL_REGULAR_EXPRESSION "\\] 0 tests\\.;SKIPPED")
    if(order STREQUAL "descending")
      set_tests_properties(cuda_${name}_${order} PROPERTIES ENVIRONMENT NYBBLE_CUDA_REVERSED=1)
    endif()
  endforeach()
endfunction()

nybble_emulated_test(own OBJECTS cuda_tests cuda_emulator_tests ORDERS ascending descending)
foreach(folder conformance formats gpu ops)
  nybble_emulated_test(${folder} OBJECTS ${folder}_test ORDERS ascending descending)
endforeach()
# These reach no kernel that the others do not.
foreach(folder autodiff graph io nn)
  nybble_emulated_test(${folder} OBJECTS ${folder}_test ORDERS descending)
endforeach()
if(NYBBLE_BUILD_LM)
  nybble_emulated_test(lm OBJECTS lm_test LIBRARIES nybble_lm ORDERS descending)
endif()

if(NYBBLE_BUILD_PYTHON)
  set(package ${CMAKE_CURRENT_BINARY_DIR}/python/nybble)
  add_library(nybble_python_emulated MODULE $<TARGET_OBJECTS:nybble_python>)
  add_dependencies(nybble_python_emulated nybble_python)
  target_link_libraries(nybble_python_emulated PRIVATE nybble_cuda_emulated nybble_commands nanobind-static)
  set_target_properties(nybble_python_emulated PROPERTIES OUTPUT_NAME _core PREFIX ""
                        LIBRARY_OUTPUT_DIRECTORY ${package})
  nybble_link_python_sources(${package})
  add_test(NAME cuda_python WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
           COMMAND ${Python_EXECUTABLE} -m pytest --quiet ${CMAKE_CURRENT_SOURCE_DIR}
                   -o "pythonpath=${package}/.. tests")
  set_tests_properties(cuda_python PROPERTIES LABELS cuda
                       ENVIRONMENT NYBBLE_WITH_CUDA=$<TARGET_FILE:nybble_cli>)
endif()

add_subdirectory(nvidia)
