# Builds with nybble, or alone against an installed one.
cmake_minimum_required(VERSION 3.25)
project(nybble_examples LANGUAGES CXX)
if(PROJECT_IS_TOP_LEVEL)
  find_package(nybble REQUIRED)
endif()

foreach(name quantized_linear train_transformer)
  add_executable(example_${name} ${name}.cpp)
  target_link_libraries(example_${name} PRIVATE nybble::nybble)
endforeach()

if(TARGET nybble::lm)
  add_executable(example_generate generate.cpp)
  target_link_libraries(example_generate PRIVATE nybble::lm)
endif()
