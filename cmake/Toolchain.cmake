# Compiler settings shared by every target of this project.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

find_program(NYBBLE_CCACHE ccache)
if(NYBBLE_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  if(NYBBLE_SANITIZE)
    # Its line tables name the build folder, which would keep checkouts from sharing objects.
    set(shared_objects CCACHE_NOHASHDIR=1)
  endif()
  set(CMAKE_CXX_COMPILER_LAUNCHER
      ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} ${shared_objects}
      CCACHE_SLOPPINESS=pch_defines,time_macros ${NYBBLE_CCACHE})
endif()

# Formats are bit-exact only if the compiler never fuses a multiply and an add by itself.
set(flags -ffp-contract=off -fno-math-errno -Wall -Wextra -Wshadow -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # GCC 12 reports the last two falsely inside std::string and std::variant.
  list(APPEND flags -fno-semantic-interposition -Wno-psabi -Wno-restrict -Wno-maybe-uninitialized)
else()
  # libstdc++ 12's stable_sort calls a function that it has itself deprecated.
  list(APPEND flags -Wno-deprecated-declarations)
endif()
if(NYBBLE_WERROR)
  list(APPEND flags -Werror)
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:${flags}>")
if(NYBBLE_SANITIZE)
  set(nybble_sanitizer_options
      -fsanitize=${NYBBLE_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_compile_options(${nybble_sanitizer_options})
  add_link_options(-fsanitize=${NYBBLE_SANITIZE})
endif()

# Sets `out` to every C++ source in the given folders.
function(nybble_sources out)
  list(TRANSFORM ARGN APPEND "/*.cpp" OUTPUT_VARIABLE patterns)
  file(GLOB sources CONFIGURE_DEPENDS ${patterns})
  set(${out} ${sources} PARENT_SCOPE)
endfunction()
