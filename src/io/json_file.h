#pragma once

#include <filesystem>
#include <string>

#include <nlohmann/json.hpp>

namespace nybble {

/// JSON that keeps its keys in file order, as Python's dictionaries do.
using Json = nlohmann::ordered_json;

/// The contents of a UTF-8 text file, without a byte order mark.
/// @throws IoError naming the path.
std::string read_text_file(const std::filesystem::path& path);

/// The object that a JSON file holds.
/// @throws IoError or FormatError naming the path.
Json read_json_object(const std::filesystem::path& path);

}  // namespace nybble
