#pragma once

#include <filesystem>
#include <istream>
#include <memory>
#include <string>

#include "core/integers.h"

namespace nybble {

/// Reads UTF-8 or UTF-16 text a piece at a time, as UTF-8 with no byte order mark and with "\n" for
/// every line end.
class TextReader {
 public:
  /// @throws IoError naming the path.
  explicit TextReader(const std::filesystem::path& path);
  /// `name` is what errors call it.
  static TextReader of_bytes(const std::string& bytes, std::string name);

  /// The next whole characters; none at the end.
  /// @throws FormatError, naming the line, for bytes that are not such text; IoError.
  std::string read();

  const std::string& name() const { return name_; }
  /// From 0 to 1; always 0 if the size is not known, as for a pipe.
  double share_read() const;

 private:
  TextReader(std::unique_ptr<std::istream> stream, std::string name, Index size);

  /// Moves the whole characters of `bytes_` to the result.
  std::string decode();
  void unify_line_ends(std::string& text);

  std::unique_ptr<std::istream> stream_;
  std::string name_;
  Index size_;
  Index bytes_read_ = 0;
  Index line_ = 1;
  std::string bytes_;  ///< Read, and not yet decoded.
  std::shared_ptr<void> converter_;
  bool follows_return_ = false;
};

}  // namespace nybble
