#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace nybble::text::jinja {

struct Lexeme {
  enum class Kind : std::uint8_t {
    kText,  ///< What lies between tags.
    kName,
    kString,  ///< With its escapes resolved.
    kNumber,
    kSymbol,  ///< An operator, a bracket, or one of the delimiters {{ }} {% %}.
    kEnd,
  };

  Kind kind;
  std::string text;
  int line;
};

/// Cuts a template into lexemes, of which the last is `kEnd`. Drops comments, and white space as
/// Jinja does with `trim_blocks` and `lstrip_blocks`.
std::vector<Lexeme> lex(std::string_view source);

}  // namespace nybble::text::jinja
