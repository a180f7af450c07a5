find_package(CLI11 2.1 REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)

# A library, so that the Python package can offer the same command.
nybble_sources(sources .)
list(FILTER sources EXCLUDE REGEX "/main.cpp$")
add_library(nybble_commands STATIC ${sources})
target_include_directories(nybble_commands PUBLIC .)
target_link_libraries(nybble_commands PUBLIC nybble_lm PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)
target_compile_options(nybble_commands PRIVATE -O1)

# Without libedit, chat has no line editing or history.
find_package(PkgConfig REQUIRED)
pkg_check_modules(NYBBLE_EDIT IMPORTED_TARGET libedit)
if(NYBBLE_EDIT_FOUND)
  target_link_libraries(nybble_commands PRIVATE PkgConfig::NYBBLE_EDIT)
  set_source_files_properties(line_editor.cpp PROPERTIES COMPILE_DEFINITIONS NYBBLE_LIBEDIT)
endif()

add_executable(nybble_cli main.cpp)
set_target_properties(nybble_cli PROPERTIES OUTPUT_NAME nybble)
target_link_libraries(nybble_cli PRIVATE nybble_commands)
