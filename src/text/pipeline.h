#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "text/parts.h"

namespace nybble::text {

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

  /// Appends the tokens of `text`, which is valid UTF-8.
  void encode(std::string_view text, std::vector<Token>& ids) const;

 private:
  std::string normalized(std::string_view text) const;
  void encode_from_step(std::size_t step, std::string_view piece, std::vector<Token>& ids) const;
  void set_entry(Token id, Entry entry);

  TokenizerParts parts_;
  AddedTokenMatcher raw_tokens_;
  AddedTokenMatcher normalized_tokens_;
  std::vector<Entry> entries_;
};

}  // namespace nybble::text
