# Finds nvcc, and defines nybble_nvidia: the settings of code that is compiled for NVIDIA's GPUs.

if(NOT CMAKE_CUDA_COMPILER AND NOT DEFINED ENV{CUDACXX})
  # scripts/setup installs one in .venv if there is no other.
  file(GLOB installed ${PROJECT_SOURCE_DIR}/.venv/lib/python*/site-packages/nvidia/cu*/bin)
  find_program(CMAKE_CUDA_COMPILER nvcc PATHS /usr/local/cuda/bin ${installed})
  if(NOT CMAKE_CUDA_COMPILER)
    message(FATAL_ERROR "NYBBLE_CUDA needs nvcc. Run scripts/setup cuda, or set CUDACXX.")
  endif()
endif()
# Later GPUs compile sm_90's PTX when they load it.
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  set(CMAKE_CUDA_ARCHITECTURES 80-real 90)
endif()
set(CMAKE_CUDA_COMPILER_LAUNCHER ${CMAKE_CXX_COMPILER_LAUNCHER})
enable_language(CUDA)
# CMake 3.25.1 does not know the option.
set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
set(CMAKE_CUDA_EXTENSIONS OFF)
set(CMAKE_CUDA_STANDARD 20)
find_package(CUDAToolkit 12.4 REQUIRED)

add_library(nybble_nvidia INTERFACE)
target_include_directories(nybble_nvidia INTERFACE ${PROJECT_SOURCE_DIR}/src
  ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src/backends/cuda/nvidia)
target_link_libraries(nybble_nvidia INTERFACE CUDA::cudart_static)
# Kernels call the constexpr rules of src/formats, which are exact only without fused multiply-adds.
set(flags --expt-relaxed-constexpr --extended-lambda -fmad=false -Xcompiler=-ffp-contract=off)
if(NYBBLE_WERROR)
  list(APPEND flags -Werror=all-warnings -Xptxas=--warn-on-spills)
endif()
target_compile_options(nybble_nvidia INTERFACE "$<$<COMPILE_LANGUAGE:CUDA>:${flags}>")
