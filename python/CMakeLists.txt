if(NOT NYBBLE_BUILD_LM)
  message(FATAL_ERROR "NYBBLE_BUILD_PYTHON needs NYBBLE_BUILD_LM")
endif()

set(remedy "Run scripts/setup, or configure with -DNYBBLE_BUILD_PYTHON=OFF.")
if(IS_ABSOLUTE "${Python_EXECUTABLE}" AND NOT EXISTS "${Python_EXECUTABLE}")
  message(FATAL_ERROR "There is no ${Python_EXECUTABLE}. ${remedy}")
endif()
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
find_package(nanobind 2.12 CONFIG QUIET)
if(NOT nanobind_FOUND)
  message(FATAL_ERROR "${Python_EXECUTABLE} has no nanobind 2.12. ${remedy}")
endif()

nybble_sources(sources src)
nanobind_add_module(nybble_python NB_STATIC NB_SUPPRESS_WARNINGS NB_DOMAIN nybble ${sources})
target_link_libraries(nybble_python PRIVATE nybble_commands)
target_compile_options(nanobind-static PRIVATE -w)
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  # Exports nothing of the static libraries, so their calls stay direct and clash with no one's.
  target_link_options(nybble_python PRIVATE LINKER:--exclude-libs,ALL)
endif()

set(package ${CMAKE_CURRENT_BINARY_DIR}/nybble)
set_target_properties(nybble_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package})

if(SKBUILD)
  install(TARGETS nybble_python LIBRARY DESTINATION nybble)
  return()
endif()

# With links to the Python sources beside the module, the folder above serves as PYTHONPATH.
function(nybble_link_python_sources folder)
  set(source ${PROJECT_SOURCE_DIR}/python/nybble)
  file(GLOB files CONFIGURE_DEPENDS RELATIVE ${source} ${source}/*.py ${source}/*.pyi ${source}/py.typed)
  file(MAKE_DIRECTORY ${folder})
  foreach(file IN LISTS files)
    file(CREATE_LINK ${source}/${file} ${folder}/${file} SYMBOLIC)
  endforeach()
endfunction()
nybble_link_python_sources(${package})

add_custom_target(stubs
  COMMAND ${CMAKE_COMMAND} -E env PYTHONPATH=${CMAKE_CURRENT_BINARY_DIR}
          ${Python_EXECUTABLE} ${PROJECT_SOURCE_DIR}/scripts/lib/write_stub.py
          ${CMAKE_CURRENT_SOURCE_DIR}/nybble/_core.pyi
  DEPENDS nybble_python
  COMMENT "Writing python/nybble/_core.pyi")
