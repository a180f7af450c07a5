#include "io/json_text.h"

#include "io/file_limits.h"
#include "io/json_file.h"

namespace nybble {
namespace {

// Every value but the outermost follows a comma, or is the first of a list or object.
std::uint64_t count_json_values(std::string_view text) {
  std::uint64_t count = 1;
  bool is_in_string = false;
  bool follows_opening = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (is_in_string) {
      if (c == '\\') ++i;
      is_in_string = c != '"';
    } else if (static_cast<unsigned char>(c) > ' ') {
      if (c == ',' || (follows_opening && c != ']' && c != '}')) ++count;
      follows_opening = c == '[' || c == '{';
      is_in_string = c == '"';
    }
  }
  return count;
}

}  // namespace

void check_json_size(const std::filesystem::path& path, std::string_view text) {
  check_file_limit(path, "bytes of JSON", text.size(), kMaxParsedBytes);
  if (text.size() < kMaxParsedValues) return;
  check_file_limit(path, "JSON values", count_json_values(text), kMaxParsedValues);
}

std::string quoted_json(std::string_view text) {
  try {
    return Json(text).dump();
  } catch (const Json::type_error&) {
    throw FormatError(message("save: got '", printable(text), "'; expected UTF-8"));
  }
}

std::string sizes_json(const Shape& sizes) {
  std::string text = "[";
  for (const std::int64_t size : sizes) {
    if (text.size() > 1) text += ',';
    text += std::to_string(size);
  }
  return text + ']';
}

std::string strings_json(const Metadata& strings) {
  JsonObjectText object;
  for (const auto& [key, value] : strings) object.add_string(key, value);
  return object.text();
}

void JsonObjectText::add(std::string_view key, std::string_view json) {
  text_.pop_back();
  if (text_.size() > 1) text_ += ',';
  text_.append(quoted_json(key)).append(":").append(json).append("}");
}

void JsonObjectText::add_number(std::string_view key, double number) {
  add(key, Json(number).dump());
}

}  // namespace nybble
