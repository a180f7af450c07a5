#pragma once

#include <array>
#include <string>
#include <string_view>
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

 private:
  std::array<std::vector<AddedToken>, 256> by_first_byte_;
};

}  // namespace nybble::text
