#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

struct pcre2_real_code_8;

namespace nybble::text {

/// A compiled pattern. Cheap to copy and safe to share among threads.
class Regex {
 public:
  /// Compiles a pattern in Oniguruma's syntax, which tokenizer.json files use.
  /// @throws FormatError if it is invalid, or would mean something else here.
  explicit Regex(std::string_view pattern);

  /// Matches exactly `text`.
  static Regex literal(std::string_view text);

  const std::string& source() const { return source_; }

  using OnMatch = std::function<void(std::size_t begin, std::size_t end)>;

  /// Reports the matches from left to right. `text` must be valid UTF-8: it is not checked again.
  /// @throws FormatError if a match backtracks without end.
  void for_each_match(std::string_view text, const OnMatch& on_match) const;

 private:
  Regex() = default;
  void compile(const std::string& pcre2_pattern);

  std::string source_;
  std::shared_ptr<pcre2_real_code_8> code_;
};

}  // namespace nybble::text
