#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "core/integers.h"
#include "io/text_reader.h"
#include "nybble/model.h"
#include "nybble/text_source.h"

namespace nybble {

using Window = std::vector<Token>;

/// The tokens in a window: `asked`, or else the default.
/// @throws ValueError if that is too few to score, or more than the model's `context`.
Index window_size(std::optional<Index> asked, Index context);

/// Tokenizes a text a piece at a time, and cuts it into windows of one size. Where the model starts
/// a text with a token of its own, that replaces the first of each window.
class TextWindows {
 public:
  /// @throws ValueError if `max_tokens` is too few to score.
  TextWindows(const TextSource& text, Tokenizer tokenizer, Index size,
              std::optional<Index> max_tokens);

  /// Nothing once less than a window is left. A text that is shorter than one window gives itself.
  /// @throws ValueError if that is too short to score.
  std::optional<Window> next();

  /// All that are left.
  std::vector<Window> all();

  /// What `all` has left over, as a shorter window. It may be empty.
  Window rest() const;

  /// How many tokens have been given out.
  Index given() const { return given_; }
  /// A guess at how many there will be; 0 if the text's size is not known.
  Index expected() const;

 private:
  /// Returns false at the end of the text.
  bool tokenize_more();

  TextReader reader_;
  Tokenizer tokenizer_;
  Index size_;
  Index max_tokens_;
  std::optional<Token> first_token_;
  std::string text_;    ///< Read, and not yet tokenized.
  std::string anchor_;  ///< The character before that, if it bears on the tokens that follow.
  std::deque<Token> tokens_;
  Index given_ = 0;
};

}  // namespace nybble
