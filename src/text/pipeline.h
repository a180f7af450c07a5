#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "text/parts.h"

namespace nybble::text {

/// Which spellings of special tokens become those tokens.
enum class Specials : std::uint8_t {
  kAll,
  kNone,
  kUndisguised,  ///< Parts of the text have been `disguised`, and are revealed.
};

/// Runs text through a tokenizer's parts, and knows what each id stands for.
class Pipeline {
 public:
  /// What an id decodes to. An id that the vocabulary skips has no bytes.
  struct Entry {
    std::string bytes;
    bool special = false;
  };

  explicit Pipeline(TokenizerParts parts);

  const TokenizerParts& parts() const { return parts_; }
  /// Indexed by id.
  const std::vector<Entry>& entries() const { return entries_; }

  /// `text`, in which `Specials::kUndisguised` finds no special token.
  std::string disguised(std::string_view text) const;

  /// The tokens of `text`, which is valid UTF-8.
  std::vector<Token> encode(std::string_view text, Specials specials) const;

 private:
  // The encoding of one text.
  struct Run {
    std::size_t text_bytes;
    /// What each pre-tokenizer, and the model, has been given.
    std::vector<std::size_t> step_bytes;
    std::vector<Token> ids;
  };

  void index_tokens();
  std::string normalized(std::string_view text) const;
  void encode_from_step(std::size_t step, std::string_view piece, Run& run) const;
  void set_entry(Token id, Entry entry);

  TokenizerParts parts_;
  AddedTokenMatcher raw_tokens_;
  AddedTokenMatcher normalized_tokens_;
  AddedTokenMatcher special_tokens_;  ///< As written, and as normalized where they are.
  bool has_normalized_special_ = false;
  std::vector<Entry> entries_;
};

}  // namespace nybble::text
