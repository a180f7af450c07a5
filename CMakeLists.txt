cmake_minimum_required(VERSION 3.25)
project(nybble VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "A tensor library in which a quantized tensor is an ordinary tensor")

option(NYBBLE_BUILD_LM "Build nybble::lm and the nybble command" ON)
option(NYBBLE_BUILD_TESTS "Build the tests" OFF)
option(NYBBLE_BUILD_EXTRAS "Build the examples and benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(NYBBLE_WERROR "Treat warnings as errors" OFF)
set(NYBBLE_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

include(GNUInstallDirs)
include(cmake/Toolchain.cmake)

add_subdirectory(src)
if(NYBBLE_BUILD_LM AND EXISTS ${PROJECT_SOURCE_DIR}/cli/CMakeLists.txt)
  add_subdirectory(cli)
endif()
if(NYBBLE_BUILD_EXTRAS)
  add_subdirectory(bench)
endif()
if(NYBBLE_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
