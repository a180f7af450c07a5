include(CheckCXXCompilerFlag)
find_package(Threads REQUIRED)

# The probe measures the machine that builds it, so it takes every instruction that machine has.
add_executable(machine_limits machine_limits.cpp)
target_link_libraries(machine_limits PRIVATE Threads::Threads)
target_compile_options(machine_limits PRIVATE -O3 -ffp-contract=fast)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  set(native_flag -mcpu=native)
else()
  set(native_flag -march=native)
endif()
check_cxx_compiler_flag(${native_flag} NYBBLE_HAS_NATIVE_FLAG)
if(NYBBLE_HAS_NATIVE_FLAG)
  target_compile_options(machine_limits PRIVATE ${native_flag})
endif()

add_executable(device_kernels device_kernels.cpp)
target_link_libraries(device_kernels PRIVATE nybble::nybble)

add_executable(record_op record_op.cpp)
target_link_libraries(record_op PRIVATE nybble::nybble)
