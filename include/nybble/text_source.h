#pragma once

#include <filesystem>
#include <string>
#include <utility>
#include <variant>

namespace nybble {

/// Text to measure or calibrate a model on: a file, which is read a piece at a time, or a string.
/// A byte order mark, UTF-16 and CRLF line ends change nothing.
class TextSource {
 public:
  using Content = std::variant<std::filesystem::path, std::string>;

  /// A pipe will do.
  static TextSource file(std::filesystem::path path) { return TextSource(std::move(path)); }
  static TextSource string(std::string text) {
    return TextSource(Content(std::in_place_index<1>, std::move(text)));
  }

  const Content& content() const { return content_; }

 private:
  explicit TextSource(Content content) : content_(std::move(content)) {}

  Content content_;
};

}  // namespace nybble
