#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

// Text is checked once, where it enters the library. Every other function here takes valid UTF-8.

namespace nybble::text {

inline constexpr std::string_view kReplacementCharacter = "\xEF\xBF\xBD";

/// The length of the longest prefix of `bytes` that is valid UTF-8.
std::size_t valid_utf8_length(std::string_view bytes);

inline bool is_utf8(std::string_view bytes) { return valid_utf8_length(bytes) == bytes.size(); }

/// Empties `bytes` into valid text, but leaves an unfinished character at the end. Each broken
/// sequence becomes one U+FFFD, as in Python and Rust.
std::string take_whole_characters(std::string& bytes);

/// `bytes` as valid text that is short enough for an error, which may quote a whole file.
std::string abridged(std::string_view bytes);

/// The bytes of the first character; `text` is not empty.
inline std::string_view first_character(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  if (lead < 0x80) return text.substr(0, 1);
  if (lead < 0xE0) return text.substr(0, 2);
  return text.substr(0, lead < 0xF0 ? 3 : 4);
}

/// The bytes of the last character; `text` is not empty.
std::string_view last_character(std::string_view text);

/// Calls `visit` with the bytes of each character.
template <class Visit>
void for_each_character(std::string_view text, Visit visit) {
  while (!text.empty()) {
    const std::string_view character = first_character(text);
    visit(character);
    text.remove_prefix(character.size());
  }
}

/// `text` without the leading characters that `strips` accepts.
template <class Predicate>
std::string_view strip_left(std::string_view text, Predicate strips) {
  while (!text.empty() && strips(first_character(text))) {
    text.remove_prefix(first_character(text).size());
  }
  return text;
}

/// `text` without the trailing characters that `strips` accepts.
template <class Predicate>
std::string_view strip_right(std::string_view text, Predicate strips) {
  while (!text.empty() && strips(last_character(text))) {
    text.remove_suffix(last_character(text).size());
  }
  return text;
}

char32_t code_point(std::string_view character);
std::string to_utf8(char32_t code);

/// Unicode's White_Space property.
bool is_space(std::string_view character);
/// What `\w` means in Unicode: a letter, mark, digit or connector.
bool is_word_character(std::string_view character);
/// False for controls, separators other than the space, and unassigned or private characters.
bool is_printable(std::string_view character);

/// These map each character alone, so a final sigma is like any other.
std::string lowercase(std::string_view text);
std::string uppercase(std::string_view text);

enum class NormalForm : std::uint8_t { kNfc, kNfd, kNfkc, kNfkd };

std::string normalize(std::string_view text, NormalForm form);

}  // namespace nybble::text
