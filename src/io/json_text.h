#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "nybble/io.h"

// JSON as text, without a tree. Destroying a Json list or object allocates, so a writer that built
// one would abort when memory runs out.
namespace nybble {

/// Checks the bytes and the number of values of JSON text, and allocates nothing.
/// @throws FormatError naming `path`.
void check_json_size(const std::filesystem::path& path, std::string_view text);

/// @throws FormatError unless `text` is UTF-8.
std::string quoted_json(std::string_view text);
std::string sizes_json(const Shape& sizes);
std::string strings_json(const Metadata& strings);

/// The text of an object, with its members in the order that they are added.
class JsonObjectText {
 public:
  /// `json` is the text of the value.
  void add(std::string_view key, std::string_view json);
  void add_string(std::string_view key, std::string_view text) { add(key, quoted_json(text)); }
  void add_flag(std::string_view key, bool flag) { add(key, flag ? "true" : "false"); }
  void add_number(std::string_view key, double number);

  const std::string& text() const { return text_; }

 private:
  std::string text_ = "{}";
};

}  // namespace nybble
