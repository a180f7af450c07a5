#pragma once

#include <array>
#include <map>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "nybble/tokenizer.h"
#include "text/steps.h"

namespace nybble::text {

/// A token that is cut out of the text whole, before the model sees it.
struct AddedToken {
  std::string content;
  Token id = 0;
  bool special = false;      ///< Decoding may skip it.
  bool normalized = false;   ///< It is looked for after the text is normalized.
  bool single_word = false;  ///< It does not count next to a letter or digit.
  bool lstrip = false;       ///< It swallows the white space before it.
  bool rstrip = false;       ///< It swallows the white space after it.
};

/// A tokenizer's added tokens, in the order of its files. Speech models have tens of thousands.
class AddedTokens {
 public:
  /// @throws FormatError if it is too long.
  void add(AddedToken token);
  /// The first with this content, which must not be changed; or nullptr.
  AddedToken* find(const std::string& content);

  auto begin() const { return tokens_.begin(); }
  auto end() const { return tokens_.end(); }
  std::size_t size() const { return tokens_.size(); }

 private:
  std::vector<AddedToken> tokens_;
  std::unordered_map<std::string, std::size_t> places_;
};

/// Finds added tokens in text: the leftmost first, and there the longest.
class AddedTokenMatcher {
 public:
  void add(AddedToken token);

  /// Appends the id of each added token to `ids`, and hands the text between them to `on_text`.
  /// Without `parse_special`, special tokens are part of that text.
  void split(std::string_view text, bool parse_special, std::vector<Token>& ids,
             const OnPiece& on_text) const;

  /// The longest token that `text` starts with, or nullptr. `text` is not empty.
  const AddedToken* longest_prefix_of(std::string_view text) const;
  /// Whether any token is spelled anywhere in `text`.
  bool occurs_in(std::string_view text) const;

 private:
  std::array<std::map<std::string, AddedToken, std::less<>>, 256> by_first_byte_;
};

}  // namespace nybble::text
