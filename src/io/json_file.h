#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <nlohmann/json.hpp>

namespace nybble {

/// JSON that keeps its keys in file order, as Python's dictionaries do. Finding a key is a linear
/// search, so iterate over a large object.
using Json = nlohmann::ordered_json;

/// The contents of a text file, as TextReader gives them.
/// @throws IoError, or FormatError if it is not text or is too long, naming the path.
std::string read_text_file(const std::filesystem::path& path);

/// The object that a JSON file holds.
/// @throws IoError or FormatError naming the path.
Json read_json_object(const std::filesystem::path& path);

/// The object that `text`, a part of the file at `path`, holds.
/// @throws FormatError naming the path.
Json parse_json_object(std::string_view text, const std::filesystem::path& path);

/// A string itself, and any other value as JSON text.
std::string text_of(const Json& value);

/// The items of a list of non-negative integers; nothing for any other value.
std::optional<std::vector<std::uint64_t>> sizes_in(const Json& value);

/// Whether a JSON string can hold `text`, which it can if that is UTF-8.
bool fits_json(std::string_view text);

using JsonMembers = std::vector<std::pair<std::string, Json>>;

/// Makes an object in n log n time; inserting one key after another is quadratic. As in Python, a
/// repeated key keeps its first place and its last value.
Json make_json_object(JsonMembers members);

}  // namespace nybble
