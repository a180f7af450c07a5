if(CMAKE_CROSSCOMPILING)
  # Debian's libraries are for this machine, but it has the sources too.
  add_subdirectory(/usr/src/googletest googletest EXCLUDE_FROM_ALL SYSTEM)
else()
  find_package(GTest REQUIRED)
endif()
find_package(nlohmann_json 3.11 REQUIRED)

if(NOT TARGET nybble_webgpu AND NOT NYBBLE_KERNEL_TESTS_ONLY)
  message(FATAL_ERROR "The tests need the WebGPU back end; run scripts/setup")
endif()

# Tests spend their time in the library, so they are compiled for build speed.
set(CMAKE_CXX_FLAGS_RELEASE -DNDEBUG)
add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-O0>)
# AddressSanitizer needs to see only the library, so the tests take the dev build's objects from
# ccache. The library is linked first, for its copy of each inline function to be the one kept.
if(NYBBLE_SANITIZE MATCHES "address")
  get_directory_property(options COMPILE_OPTIONS)
  list(REMOVE_ITEM options ${nybble_sanitizer_options})
  set_directory_properties(PROPERTIES COMPILE_OPTIONS "${options}")
  list(REMOVE_ITEM CMAKE_CXX_COMPILER_LAUNCHER CCACHE_NOHASHDIR=1)
endif()
function(nybble_link_first target)
  if(NYBBLE_SANITIZE MATCHES "address")
    foreach(library IN LISTS ARGN ITEMS nybble)
      target_link_options(${target} PRIVATE
        "LINKER:--whole-archive,$<TARGET_FILE:${library}>,--no-whole-archive")
    endforeach()
  endif()
endfunction()
# A precompiled header is reusable only under the same flags, in libraries and programs alike.
set(CMAKE_POSITION_INDEPENDENT_CODE OFF)

nybble_sources(sources support)
add_library(nybble_test_support STATIC ${sources})
target_include_directories(nybble_test_support PUBLIC . ${PROJECT_SOURCE_DIR}/src)
# Only one file knows where the checkout is, so that ccache can share the rest between checkouts.
set_source_files_properties(support/files.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON
  COMPILE_DEFINITIONS NYBBLE_TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data")
target_link_libraries(nybble_test_support PUBLIC
  nybble GTest::gmock GTest::gtest_main nlohmann_json::nlohmann_json)
target_precompile_headers(nybble_test_support PRIVATE <gtest/gtest.h> <gmock/gmock.h>)
# These loop over whole tensors.
set_source_files_properties(
  support/compare.cpp support/data.cpp support/reference.cpp support/values.cpp
  PROPERTIES COMPILE_OPTIONS -O2 SKIP_PRECOMPILE_HEADERS ON)
set_source_files_properties(support/attention_reference.cpp
  PROPERTIES COMPILE_OPTIONS -O3 SKIP_PRECOMPILE_HEADERS ON)

foreach(isa avx2 avx_vnni avx512 dotprod i8mm)
  if(TARGET nybble_${isa})
    add_test(NAME ${isa}_symbols
             COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} -DISA=${isa}
                     "-DOBJECTS=$<TARGET_OBJECTS:nybble_${isa}>"
                     -P ${CMAKE_CURRENT_SOURCE_DIR}/core/isa_symbols.cmake)
  endif()
endforeach()

if(NYBBLE_KERNEL_TESTS_ONLY)
  add_executable(kernels_test core/processor_test.cpp formats/elements_test.cpp
    formats/every_format_test.cpp formats/golden_test.cpp ops/attention_gradients_test.cpp
    ops/attention_test.cpp ops/int8_cache_test.cpp ops/layers_test.cpp ops/linear_test.cpp
    ops/loss_test.cpp ops/matmul_test.cpp ops/special_values_test.cpp tools/without_zip.cpp)
  target_link_libraries(kernels_test PRIVATE nybble_test_support)
  target_precompile_headers(kernels_test REUSE_FROM nybble_test_support)
  return()
endif()

# Sanitizers are slow, and cannot see into a shader. So under them a test is repeated for each
# format only on the CPU, and for each instruction set only where it is about kernels.
function(nybble_test_filter out folder)
  if(NOT NYBBLE_SANITIZE)
    set(${out} "*" PARENT_SCOPE)
  elseif(folder MATCHES "^(core|formats|ops)$")
    set(${out} "-*/webgpu_*" PARENT_SCOPE)
  else()
    set(${out} "-*/webgpu_*:*/cpu_portable*:*/cpu_avx_vnni*:*/cpu_avx512*" PARENT_SCOPE)
  endif()
endfunction()

# One program for each folder.
add_custom_target(tests)
function(nybble_test folder)
  nybble_sources(sources ${folder})
  if(NOT sources)
    return()
  endif()
  add_executable(${folder}_test ${sources})
  target_link_libraries(${folder}_test PRIVATE nybble_test_support ${ARGN})
  nybble_link_first(${folder}_test ${ARGN})
  if(folder MATCHES "^(webgpu|lm)$")
    target_include_directories(${folder}_test SYSTEM PRIVATE ${NYBBLE_WGPU_HEADERS})
  endif()
  target_precompile_headers(${folder}_test REUSE_FROM nybble_test_support)
  if(folder STREQUAL "large")
    set_target_properties(large_test PROPERTIES EXCLUDE_FROM_ALL ON)
  else()
    nybble_test_filter(filter ${folder})
    add_test(NAME ${folder} COMMAND ${folder}_test --gtest_brief=1 --gtest_filter=${filter})
    add_dependencies(tests ${folder}_test)
  endif()
endfunction()

foreach(folder core formats tensor ops autodiff graph conformance io nn gpu webgpu large)
  nybble_test(${folder})
endforeach()
# So that the op registry also holds the ops that no test calls.
if(NOT NYBBLE_SANITIZE MATCHES "address")  # There the whole library is linked already.
  set_property(TARGET autodiff_test PROPERTY LINK_LIBRARY_OVERRIDE WHOLE_ARCHIVE,nybble)
endif()

if(NYBBLE_BUILD_LM)
  foreach(folder text hub lm load fuzz)
    nybble_test(${folder} nybble_lm)
  endforeach()
  target_sources(lm_test PRIVATE io/failing_allocation.cpp)
  target_sources(load_test PRIVATE lm/tiny_model.cpp)
  # Only so that clang-tidy reads it; scripts/test --install builds it as a project of its own.
  add_executable(outside_project EXCLUDE_FROM_ALL install/generate.cpp)
  target_link_libraries(outside_project PRIVATE nybble_lm)

  add_executable(export_tokenizer tools/export_tokenizer.cpp)
  target_include_directories(export_tokenizer PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(export_tokenizer PRIVATE nybble_lm)

  add_executable(fuzz EXCLUDE_FROM_ALL tools/fuzz.cpp fuzz/readers.cpp support/files.cpp)
  target_include_directories(fuzz PRIVATE . ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(fuzz PRIVATE nybble_lm nlohmann_json::nlohmann_json)
  nybble_link_first(fuzz nybble_lm)
  target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
endif()

add_subdirectory(cuda)
