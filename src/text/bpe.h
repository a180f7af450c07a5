#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "nybble/tokenizer.h"

namespace nybble::text {

/// `id` as a token.
/// @throws FormatError if it is negative, or so large that no table should be sized by it.
Token checked_token(std::int64_t id);

/// @throws FormatError if there are more tokens than such ids.
void check_token_count(std::size_t count);

/// @throws FormatError if an added token or a SentencePiece piece is too long to be searched for.
void check_token_length(Token id, std::string_view spelling);

struct BpeOptions {
  /// A word that is in the vocabulary is one token, whatever the merges would make of it.
  bool ignore_merges = false;
  /// Stands for a character outside the vocabulary. Without it, such a character is dropped.
  std::optional<Token> unknown;
  /// A run of unknown characters is one token.
  bool fuse_unknown = false;
  /// A character outside the vocabulary is spelled in tokens such as <0x0A>, if they are there.
  bool byte_fallback = false;
};

/// Byte-pair encoding: a word starts as characters, and neighbours merge in order of rank.
class Bpe {
 public:
  struct Hash : std::hash<std::string_view> {
    using is_transparent = void;
  };
  using Vocabulary = std::unordered_map<std::string, Token, Hash, std::equal_to<>>;

  struct Merge {
    std::int32_t rank;
    Token result;
  };
  struct Rule {
    Token left, right;
    Merge merge;
  };

  Bpe() = default;
  Bpe(Vocabulary vocabulary, const BpeOptions& options);

  /// Adds a merge that ranks after all earlier ones.
  /// @throws FormatError if either part or their join is not in the vocabulary.
  void add_merge(std::string_view left, std::string_view right);
  /// The same, for a merge written as "left right".
  void add_merge(std::string_view pair);
  /// Adds a merge of any rank. Among equal ranks, the leftmost pair merges first.
  void add_merge(Token left, Token right, Merge merge);

  /// The merges, by rising rank.
  std::vector<Rule> rules() const;
  const BpeOptions& options() const { return options_; }
  const Vocabulary& vocabulary() const { return vocabulary_; }
  std::optional<Token> find(std::string_view spelling) const;

  /// Appends the tokens of `word`, in O(n log n) time.
  void encode(std::string_view word, std::vector<Token>& ids) const;

 private:
  std::vector<Token> characters_of(std::string_view word) const;
  bool append_bytes(std::string_view character, std::vector<Token>& tokens) const;
  const Merge* find_merge(Token left, Token right) const;

  Vocabulary vocabulary_;
  BpeOptions options_;
  std::unordered_map<std::uint64_t, Merge> merges_;
  std::int32_t next_rank_ = 0;
};

}  // namespace nybble::text
