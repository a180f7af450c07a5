#include "text/sentencepiece.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <functional>

#include "core/message.h"
#include "nybble/error.h"
#include "text/normalizers.h"
#include "text/split.h"

namespace nybble::text {
namespace {

// The normal pieces, from the highest score down.
std::vector<const Piece*> by_falling_score(const std::vector<Piece>& pieces) {
  std::vector<const Piece*> sorted;
  std::size_t squares = 0;
  for (const Piece& piece : pieces) {
    if (piece.type != TokenType::kNormal) continue;
    if (std::isnan(piece.score)) {
      throw FormatError(message("the score of token ", &piece - pieces.data(), " is NaN"));
    }
    check_token_length(static_cast<Token>(&piece - pieces.data()), piece.spelling);
    squares += piece.spelling.size() * piece.spelling.size();
    sorted.push_back(&piece);
  }
  // Finding the merges of a piece takes time quadratic in its length.
  constexpr std::size_t kMaxSquares = std::size_t{1} << 30;
  if (squares > kMaxSquares) {
    throw FormatError(message("the squares of the tokens' lengths add up to ", squares,
                              "; the limit is ", kMaxSquares));
  }
  std::ranges::stable_sort(sorted, std::greater<>(), &Piece::score);
  return sorted;
}

}  // namespace

PrependScheme parse_prepend_scheme(std::string_view name) {
  const auto* found = std::ranges::find(kPrependSchemes, name);
  if (found == std::end(kPrependSchemes)) {
    throw FormatError(
        message("unsupported prepend_scheme '", name, "'; expected never, first or always"));
  }
  return static_cast<PrependScheme>(found - std::begin(kPrependSchemes));
}

PreTokenizer metaspace(PrependScheme scheme, std::string_view mark, bool splits) {
  const std::string space(mark);
  const Normalizer respell = replace_matches(Regex::literal(" "), space);
  const PreTokenizer cut = split(Regex::literal(mark), SplitBehavior::kMergedWithNext);
  return {message("Metaspace(", mark, ", ", kPrependSchemes[static_cast<std::size_t>(scheme)],
                  splits ? ", split)" : ")"),
          [=](std::string_view text, bool is_first, const OnPiece& on_piece) {
            std::string marked = respell.run(text);
            const bool prepends =
                scheme == PrependScheme::kAlways || (scheme == PrependScheme::kFirst && is_first);
            if (prepends && !marked.starts_with(space)) marked.insert(0, space);
            if (splits) {
              cut.run(marked, is_first, on_piece);
            } else {
              on_piece(marked);
            }
          }};
}

std::optional<char> fallback_byte(std::string_view spelling) {
  if (spelling.size() != 6 || !spelling.starts_with("<0x") || !spelling.ends_with('>')) return {};
  unsigned char byte = 0;
  if (std::from_chars(&spelling[3], &spelling[5], byte, 16).ptr != &spelling[5]) return {};
  return static_cast<char>(byte);
}

Steps sentencepiece_steps(SpacePrefix prefix) {
  const std::string mark(kSpaceMark);
  const bool prepends = prefix.scheme != PrependScheme::kNever;
  Steps steps;
  if (prefix.is_metaspace) {
    steps.pre_tokenizers.push_back(metaspace(prefix.scheme));
  } else {
    if (prepends) steps.normalizers.push_back(prepend(mark));
    steps.normalizers.push_back(replace_matches(Regex::literal(" "), mark));
  }
  const Normalizer to_spaces = replace_matches(Regex::literal(mark), " ");
  steps.decoder.bytes_of = [to_spaces](std::string_view spelling) {
    const std::optional<char> byte = fallback_byte(spelling);
    return byte ? std::string(1, *byte) : to_spaces.run(spelling);
  };
  steps.decoder.drops_first_space = prepends;
  return steps;
}

TokenType checked_token_type(std::int64_t number) {
  if (number < 1 || number > static_cast<std::int64_t>(TokenType::kByte)) {
    throw FormatError(message("got the token type ", number, "; expected 1 to 6"));
  }
  return static_cast<TokenType>(number);
}

Bpe::Vocabulary vocabulary_of(const std::vector<Piece>& pieces) {
  Bpe::Vocabulary vocabulary(pieces.size());
  for (std::int64_t id = 0; id < std::ssize(pieces); ++id) {
    const Piece& piece = pieces[id];
    if (!is_utf8(piece.spelling)) throw FormatError(message("token ", id, " is not UTF-8"));
    if (piece.type != TokenType::kUnused) vocabulary.emplace(piece.spelling, checked_token(id));
  }
  return vocabulary;
}

AddedTokens added_tokens_of(const std::vector<Piece>& pieces) {
  AddedTokens tokens;
  for (Token id = 0; id < std::ssize(pieces); ++id) {
    const TokenType type = pieces[id].type;
    const bool special = type == TokenType::kUnknown || type == TokenType::kControl;
    if (special || type == TokenType::kUserDefined) {
      tokens.add({.content = pieces[id].spelling, .id = id, .special = special});
    }
  }
  return tokens;
}

Bpe merge_by_score(const std::vector<Piece>& pieces) {
  BpeOptions options{.fuse_unknown = true, .byte_fallback = true};
  const auto unknown = std::ranges::find(pieces, TokenType::kUnknown, &Piece::type);
  if (unknown != pieces.end()) options.unknown = checked_token(unknown - pieces.begin());
  Bpe model(vocabulary_of(pieces), options);

  // Equal scores share a rank, so that the leftmost pair goes first.
  std::int32_t rank = 0;
  const Piece* previous = nullptr;
  for (const Piece* piece : by_falling_score(pieces)) {
    if (previous != nullptr && piece->score < previous->score) ++rank;
    previous = piece;
    const std::string_view whole = piece->spelling;
    const Bpe::Merge merge{.rank = rank, .result = static_cast<Token>(piece - pieces.data())};
    // The vocabulary has only the first id of a spelling, so a later one would decode to nothing.
    if (model.find(whole) != merge.result) continue;
    for (std::size_t cut = 1; cut < whole.size(); ++cut) {
      const std::optional<Token> left = model.find(whole.substr(0, cut));
      const std::optional<Token> right = left ? model.find(whole.substr(cut)) : std::nullopt;
      if (left && right) model.add_merge(*left, *right, merge);
    }
  }
  return model;
}

}  // namespace nybble::text
