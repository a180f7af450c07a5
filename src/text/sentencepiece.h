#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "text/parts.h"

// SentencePiece's scheme: text is not cut into words, a space is spelled ▁ and one is put before
// the text, and a character outside the vocabulary is spelled in byte tokens such as <0x0A>.

namespace nybble::text {

inline constexpr std::string_view kSpaceMark = "▁";

/// Which of the stretches between added tokens get a space before them.
enum class PrependScheme : std::uint8_t { kNever, kFirst, kAlways };

/// Indexed by PrependScheme.
inline constexpr std::string_view kPrependSchemes[] = {"never", "first", "always"};

/// @throws FormatError for any other name.
PrependScheme parse_prepend_scheme(std::string_view name);

/// Spells spaces as `mark` and puts one first, unless one is there. It may cut before each.
PreTokenizer metaspace(PrependScheme scheme, std::string_view mark = kSpaceMark,
                       bool splits = false);

/// The byte that a token such as <0x0A> stands for.
std::optional<char> fallback_byte(std::string_view spelling);

/// How a tokenizer puts a space before text.
struct SpacePrefix {
  PrependScheme scheme = PrependScheme::kAlways;
  /// As Metaspace does, and not as SentencePiece itself, which adds one even before a space. Only
  /// Metaspace can tell the first stretch from the others.
  bool is_metaspace = false;
};

Steps sentencepiece_steps(SpacePrefix prefix);

/// The kinds of token, numbered as in both tokenizer.model and GGUF.
enum class TokenType : std::uint8_t {
  kNormal = 1,
  kUnknown,
  kControl,
  kUserDefined,
  kUnused,
  kByte,
};

/// An entry of a vocabulary that is stored as a list, whose index is the id.
struct Piece {
  std::string spelling;
  float score = 0;
  TokenType type = TokenType::kNormal;
};

/// @throws FormatError if `number` is no type.
TokenType checked_token_type(std::int64_t number);

/// Unused pieces, which pad a vocabulary, are left out.
/// @throws FormatError if a piece is not UTF-8.
Bpe::Vocabulary vocabulary_of(const std::vector<Piece>& pieces);

AddedTokens added_tokens_of(const std::vector<Piece>& pieces);

/// SentencePiece's BPE: any two neighbours merge if they spell a piece, the highest score first.
Bpe merge_by_score(const std::vector<Piece>& pieces);

}  // namespace nybble::text
