# The back end needs wgpu-native's headers to build, and loads its library at run time.

# PyPI's wgpu holds both: in .venv after scripts/setup, or beside the Python that builds a wheel.
file(GLOB wgpu_folders CONFIGURE_DEPENDS
     ${PROJECT_SOURCE_DIR}/.venv/lib/python*/site-packages/wgpu/resources)
if(SKBUILD)
  find_package(Python REQUIRED COMPONENTS Interpreter)
  execute_process(
    COMMAND ${Python_EXECUTABLE} -c
            "import importlib.util as u; print(u.find_spec('wgpu').submodule_search_locations[0])"
    OUTPUT_VARIABLE wgpu_package OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  list(PREPEND wgpu_folders ${wgpu_package}/resources)
endif()
find_path(NYBBLE_WGPU_HEADERS wgpu.h HINTS ${wgpu_folders} PATH_SUFFIXES webgpu
          DOC "The folder with wgpu.h and webgpu.h of wgpu-native 27")

if(NOT NYBBLE_WGPU_HEADERS)
  message(WARNING "No wgpu.h was found, so this build has no WebGPU. scripts/setup installs it.")
  target_sources(nybble PRIVATE absent.cpp)
  return()
endif()

file(GLOB_RECURSE shaders CONFIGURE_DEPENDS shaders/*.wgsl)
add_custom_command(
  OUTPUT shader_files.cpp
  COMMAND ${CMAKE_COMMAND} -DFOLDER=${CMAKE_CURRENT_SOURCE_DIR}/shaders -DOUTPUT=shader_files.cpp
          -P ${PROJECT_SOURCE_DIR}/cmake/EmbedShaders.cmake
  DEPENDS ${shaders} ${PROJECT_SOURCE_DIR}/cmake/EmbedShaders.cmake
  COMMENT "Embedding the shaders")

nybble_sources(sources . kernels)
list(FILTER sources EXCLUDE REGEX "absent.cpp$")
add_library(nybble_webgpu OBJECT ${sources} shader_files.cpp)
target_include_directories(nybble_webgpu PRIVATE ${PROJECT_SOURCE_DIR}/src
                           ${PROJECT_SOURCE_DIR}/include)
target_include_directories(nybble_webgpu SYSTEM PRIVATE ${NYBBLE_WGPU_HEADERS})
# This code only describes work, so it is compiled for size, which is also quicker.
if(NOT NYBBLE_SANITIZE)
  target_compile_options(nybble_webgpu PRIVATE $<$<CONFIG:Release>:-Os>)
endif()
# A wheel's build environment is temporary, so its package finds the library by itself.
if(NOT SKBUILD)
  set_source_files_properties(library.cpp PROPERTIES
    COMPILE_DEFINITIONS NYBBLE_WGPU_FOLDER="${NYBBLE_WGPU_HEADERS}")
endif()
target_sources(nybble PRIVATE $<TARGET_OBJECTS:nybble_webgpu>)
target_link_libraries(nybble PRIVATE ${CMAKE_DL_LIBS})
