#include "text/byte_level.h"

#include <array>
#include <cstdint>

#include "core/message.h"
#include "text/split.h"
#include "text/unicode.h"

namespace nybble::text {
namespace {

constexpr std::string_view kGpt2Words =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";

// Visible Latin-1 characters stand for themselves. The other 68 bytes take U+0100 onwards.
constexpr auto kCodeOfByte = [] {
  std::array<char32_t, 256> codes{};
  char32_t spare = 0x100;
  for (char32_t byte = 0; byte < codes.size(); ++byte) {
    const bool visible = (byte > ' ' && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
    codes[byte] = visible ? byte : spare++;
  }
  return codes;
}();

constexpr std::int16_t kNoByte = -1;

constexpr auto kByteOfCode = [] {
  std::array<std::int16_t, 256 + 68> bytes{};
  bytes.fill(kNoByte);
  for (std::int16_t byte = 0; byte < 256; ++byte) bytes[kCodeOfByte[byte]] = byte;
  return bytes;
}();

std::string spell(std::string_view bytes) {
  std::string spelling;
  for (const char byte : bytes) {
    const char32_t code = kCodeOfByte[static_cast<unsigned char>(byte)];
    if (code < 0x80) {
      spelling += byte;
    } else {
      spelling += to_utf8(code);
    }
  }
  return spelling;
}

}  // namespace

PreTokenizer byte_level(const ByteLevelOptions& options) {
  const PreTokenizer split_words = options.use_regex ? split(Regex(kGpt2Words)) : PreTokenizer{};
  const auto respell = [=](std::string_view text, bool is_first, const OnPiece& on_piece) {
    std::string prefixed;
    if (options.add_prefix_space && !text.starts_with(' ')) {
      prefixed.append(" ").append(text);
      text = prefixed;
    }
    if (options.use_regex) {
      split_words.run(text, is_first, [&](std::string_view word) { on_piece(spell(word)); });
    } else {
      on_piece(spell(text));
    }
  };
  return {message("ByteLevel(add_prefix_space=", options.add_prefix_space,
                  ", use_regex=", options.use_regex, ")"),
          respell};
}

std::string decode_byte_level(std::string_view spelling) {
  std::string bytes;
  for (std::string_view rest = spelling; !rest.empty();) {
    const std::string_view character = first_character(rest);
    const char32_t code = code_point(character);
    if (code >= kByteOfCode.size() || kByteOfCode[code] == kNoByte) return std::string(spelling);
    bytes += static_cast<char>(kByteOfCode[code]);
    rest.remove_prefix(character.size());
  }
  return bytes;
}

}  // namespace nybble::text
