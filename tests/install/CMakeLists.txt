# A project that uses nybble: from the sources in NYBBLE_SOURCES, or else an installed one.
cmake_minimum_required(VERSION 3.25)
project(outside LANGUAGES CXX)

if(NYBBLE_SOURCES)
  add_subdirectory(${NYBBLE_SOURCES} nybble EXCLUDE_FROM_ALL)
  # Only to save time. The CPU kernels keep their flags, so ccache has them.
  foreach(target nybble nybble_lm nybble_webgpu)
    target_compile_options(${target} PRIVATE -O0)
  endforeach()
else()
  find_package(nybble REQUIRED COMPONENTS lm)
endif()

add_executable(generate generate.cpp)
target_link_libraries(generate PRIVATE nybble::lm)
