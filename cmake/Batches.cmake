# Compiles neighbouring files as one. A clean build is quicker, and a rebuild slower.

find_program(NYBBLE_PYTHON3 python3)
if(NOT NYBBLE_PYTHON3)
  return()
endif()

function(nybble_batch_target target)
  get_target_property(folder ${target} SOURCE_DIR)
  get_target_property(listed ${target} SOURCES)
  set(sources)
  foreach(source IN LISTS listed)
    cmake_path(ABSOLUTE_PATH source BASE_DIRECTORY ${folder})
    if(source MATCHES "\\.cpp$" AND EXISTS ${source})
      list(APPEND sources ${source})
    endif()
  endforeach()
  if(NOT sources)
    return()
  endif()
  execute_process(COMMAND ${NYBBLE_PYTHON3} ${PROJECT_SOURCE_DIR}/scripts/checks/batches.py ${sources}
                  OUTPUT_VARIABLE output COMMAND_ERROR_IS_FATAL ANY)
  string(REPLACE ";" "|" output "${output}")
  string(REGEX MATCHALL "[^\n]+" batches "${output}")
  foreach(batch IN LISTS batches)
    string(REPLACE "|" ";" batch "${batch}")
    list(GET batch 0 first)
    file(RELATIVE_PATH first ${folder} ${first})
    string(MAKE_C_IDENTIFIER ${first} group)
    set_source_files_properties(${batch} TARGET_DIRECTORY ${target} PROPERTIES UNITY_GROUP ${group})
  endforeach()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  # Files that were written apart raise false warnings together.
  target_compile_options(${target} PRIVATE
    "$<$<CXX_COMPILER_ID:GNU>:-Wno-shadow;-Wshadow=local;-Wno-subobject-linkage>"
    $<$<CXX_COMPILER_ID:Clang,AppleClang>:-Wno-shadow>)
endfunction()

# Not the instruction sets' loops, whose time goes into optimizing them.
set(tests)
if(NYBBLE_BUILD_TESTS)
  get_directory_property(tests DIRECTORY tests BUILDSYSTEM_TARGETS)
endif()
foreach(target IN LISTS tests ITEMS nybble nybble_commands nybble_lm nybble_python nybble_webgpu)
  if(TARGET ${target})
    nybble_batch_target(${target})
  endif()
endforeach()
