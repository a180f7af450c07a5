#include "text/unicode.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <vector>

namespace nybble::text {
namespace {

// How the bytes at the front of a text begin a character.
struct Sequence {
  std::size_t found;   // Bytes that fit; at least 1.
  std::size_t needed;  // Bytes of the whole character; 0 if the first byte starts none.
};

// The well-formed sequences are those of table 3-7 of the Unicode standard.
Sequence scan(std::string_view bytes) {
  const auto lead = static_cast<unsigned char>(bytes.front());
  if (lead < 0x80) return {1, 1};
  if (lead < 0xC2 || lead > 0xF4) return {1, 0};
  std::size_t needed = 2;
  if (lead >= 0xE0) needed = lead < 0xF0 ? 3 : 4;

  unsigned low = 0x80;
  unsigned high = 0xBF;
  if (lead == 0xE0) low = 0xA0;   // Overlong.
  if (lead == 0xF0) low = 0x90;   // Overlong.
  if (lead == 0xED) high = 0x9F;  // Surrogates.
  if (lead == 0xF4) high = 0x8F;  // Past U+10FFFF.
  std::size_t found = 1;
  for (; found < std::min(needed, bytes.size()); ++found, low = 0x80, high = 0xBF) {
    const auto byte = static_cast<unsigned char>(bytes[found]);
    if (byte < low || byte > high) break;
  }
  return {found, needed};
}

utf8proc_int32_t code_of(std::string_view character) {
  return static_cast<utf8proc_int32_t>(code_point(character));
}

bool is_separator(utf8proc_category_t category) {
  return category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP;
}

int combining_class(utf8proc_int32_t code) { return utf8proc_get_property(code)->combining_class; }

// utf8proc orders marks by exchanging neighbours, which is quadratic on a long run of them.
void sort_marks(std::vector<utf8proc_int32_t>& codes) {
  const auto is_base = [](utf8proc_int32_t code) { return combining_class(code) == 0; };
  for (auto run = codes.begin(); run != codes.end();) {
    run = std::find_if_not(run, codes.end(), is_base);
    const auto run_end = std::find_if(run, codes.end(), is_base);
    std::stable_sort(run, run_end,
                     [](auto a, auto b) { return combining_class(a) < combining_class(b); });
    run = run_end;
  }
}

}  // namespace

std::size_t valid_utf8_length(std::string_view bytes) {
  std::size_t length = 0;
  while (length < bytes.size()) {
    const auto [found, needed] = scan(bytes.substr(length));
    if (found != needed) break;
    length += found;
  }
  return length;
}

std::string take_whole_characters(std::string& bytes) {
  std::string text;
  std::string_view rest = bytes;
  while (!rest.empty()) {
    const auto [found, needed] = scan(rest);
    if (found < needed && found == rest.size()) break;
    text += found == needed ? rest.substr(0, found) : kReplacementCharacter;
    rest.remove_prefix(found);
  }
  bytes.erase(0, bytes.size() - rest.size());
  return text;
}

std::string abridged(std::string_view bytes) {
  constexpr std::size_t kMaxBytes = 1000;
  std::string start(bytes.substr(0, kMaxBytes));
  return take_whole_characters(start) + (bytes.size() > kMaxBytes ? "..." : "");
}

std::string_view last_character(std::string_view text) {
  std::size_t start = text.size() - 1;
  while (start > 0 && (static_cast<unsigned char>(text[start]) & 0xC0) == 0x80) --start;
  return text.substr(start);
}

char32_t code_point(std::string_view character) {
  char32_t code = static_cast<unsigned char>(character.front());
  if (character.size() > 1) code &= 0x7FU >> character.size();
  for (const char byte : character.substr(1)) {
    code = code << 6 | (static_cast<unsigned char>(byte) & 0x3FU);
  }
  return code;
}

std::string to_utf8(char32_t code) {
  std::array<utf8proc_uint8_t, 4> bytes{};
  const auto size = utf8proc_encode_char(static_cast<utf8proc_int32_t>(code), bytes.data());
  return {bytes.begin(), bytes.begin() + size};
}

bool is_space(std::string_view character) {
  const utf8proc_int32_t code = code_of(character);
  return (code >= '\t' && code <= '\r') || code == 0x85 || is_separator(utf8proc_category(code));
}

bool is_word_character(std::string_view character) {
  const utf8proc_int32_t code = code_of(character);
  const utf8proc_category_t category = utf8proc_category(code);
  const auto within = [code](int first, int last) { return code >= first && code <= last; };
  const bool is_joiner = within(0x200C, 0x200D);
  const bool is_enclosed_letter = within(0x24B6, 0x24E9) || within(0x1F130, 0x1F149) ||
                                  within(0x1F150, 0x1F169) || within(0x1F170, 0x1F189);
  return (category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_NL) ||
         category == UTF8PROC_CATEGORY_PC || is_joiner || is_enclosed_letter;
}

bool is_printable(std::string_view character) {
  const utf8proc_category_t category = utf8proc_category(code_of(character));
  return character == " " || (category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_SO);
}

std::string lowercase(std::string_view text) {
  std::string lower;
  for_each_character(text, [&](std::string_view character) {
    lower += character == "İ" ? "i\u0307" : to_utf8(utf8proc_tolower(code_of(character)));
  });
  return lower;
}

std::string uppercase(std::string_view text) {
  std::string upper;
  for_each_character(text, [&](std::string_view character) {
    upper += character == "ß" ? "SS" : to_utf8(utf8proc_toupper(code_of(character)));
  });
  return upper;
}

std::string normalize(std::string_view text, NormalForm form) {
  if (std::ranges::all_of(text, [](unsigned char byte) { return byte < 0x80; })) {
    return std::string(text);
  }
  const bool composes = form == NormalForm::kNfc || form == NormalForm::kNfkc;
  const bool compatible = form == NormalForm::kNfkc || form == NormalForm::kNfkd;
  const auto options =
      static_cast<utf8proc_option_t>(UTF8PROC_STABLE | (compatible ? UTF8PROC_COMPAT : 0) |
                                     (composes ? UTF8PROC_COMPOSE : UTF8PROC_DECOMPOSE));

  std::vector<utf8proc_int32_t> codes;
  std::array<utf8proc_int32_t, 32> parts{};  // Unicode promises at most 18.
  for_each_character(text, [&](std::string_view character) {
    const auto count =
        utf8proc_decompose_char(code_of(character), parts.data(), parts.size(), options, nullptr);
    codes.insert(codes.end(), parts.begin(), parts.begin() + count);
  });
  sort_marks(codes);

  // utf8proc 2.8 loses this Hangul vowel after a syllable, so each one starts a stretch of its own.
  constexpr utf8proc_int32_t kLostVowel = 0x11A7;
  std::string normalized;
  for (auto begin = codes.begin(); begin != codes.end();) {
    const auto end = std::find(begin + 1, codes.end(), kLostVowel);
    const auto count = utf8proc_normalize_utf32(&*begin, end - begin, options);
    std::for_each(begin, begin + count, [&](auto code) { normalized += to_utf8(code); });
    begin = end;
  }
  return normalized;
}

}  // namespace nybble::text
