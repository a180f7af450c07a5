# Builds with nybble, or alone against an installed one.
cmake_minimum_required(VERSION 3.25)
project(nybble_examples LANGUAGES CXX)
if(PROJECT_IS_TOP_LEVEL)
  find_package(nybble REQUIRED)
endif()

add_executable(example_quantized_linear quantized_linear.cpp)
target_link_libraries(example_quantized_linear PRIVATE nybble::nybble)

if(TARGET nybble::lm)
  add_executable(example_generate generate.cpp)
  target_link_libraries(example_generate PRIVATE nybble::lm)
endif()
