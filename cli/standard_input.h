#pragma once

#include <cstddef>
#include <optional>
#include <string>

namespace nybble::cli {

/// One message may have this many bytes.
inline constexpr std::size_t kLongestInput = std::size_t{4} << 20U;

/// Reads standard input. Under an InterruptGuard, Ctrl-C looks like its end.
class StandardInput {
 public:
  /// @throws IoError if it cannot be read.
  std::optional<char> byte();

  /// The next line as UTF-8, without a BOM or its LF, CRLF or CR. After its BOM, the input may be
  /// UTF-16. Of a line longer than kLongestInput, only enough is kept to tell so.
  std::optional<std::string> line();

  /// Forgets what has been read ahead.
  void discard() { next_ = buffer_.size(); }

 private:
  /// The next unit of a line that `read` gives, or a line feed for any line end.
  template <class Unit>
  std::optional<Unit> line_unit(std::optional<Unit> (StandardInput::*read)());
  std::optional<char16_t> utf16_unit();
  std::optional<std::string> utf16_line();

  std::string buffer_;
  std::size_t next_ = 0;
  bool is_at_start_ = true;
  bool follows_return_ = false;
  std::optional<bool> is_big_endian_;  ///< Set if the input is UTF-16.
};

}  // namespace nybble::cli
