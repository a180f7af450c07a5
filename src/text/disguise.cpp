#include "text/disguise.h"

#include "text/unicode.h"

namespace nybble::text {
namespace {

// The sixteen noncharacters from here on are the hexadecimal digits of a disguised byte.
constexpr char32_t kZero = 0xFDD0;

bool is_digit(std::string_view character) { return code_point(character) - kZero < 16; }

}  // namespace

std::string disguise(std::string_view text, const AddedTokenMatcher& tokens) {
  std::string result;
  while (!text.empty()) {
    const std::string_view character = first_character(text);
    if (is_digit(character) || tokens.longest_prefix_of(text) != nullptr) {
      for (const unsigned char byte : character) {
        result += to_utf8(kZero + byte / 16) + to_utf8(kZero + byte % 16);
      }
    } else {
      result += character;
    }
    text.remove_prefix(character.size());
  }
  return result;
}

std::string reveal(std::string_view text) {
  std::string bytes;
  bool has_half = false;
  for_each_character(text, [&](std::string_view character) {
    const char32_t digit = code_point(character) - kZero;
    if (!is_digit(character)) {
      bytes += character;
    } else if (has_half) {
      bytes.back() = static_cast<char>(bytes.back() * 16 + digit);
    } else {
      bytes += static_cast<char>(digit);
    }
    has_half = is_digit(character) && !has_half;
  });
  return take_whole_characters(bytes);  // A template may have cut a disguise in two.
}

}  // namespace nybble::text
