#pragma once

#include <map>
#include <string>
#include <vector>

#include "nybble/tokenizer.h"
#include "text/added_tokens.h"

namespace nybble::text {

/// The Jinja template that lays out a conversation, with what it needs from the tokenizer.
struct ChatTemplate {
  std::string source;  ///< Empty if the model has none.
  std::string origin;  ///< The file that it came from, for errors.
  /// The text of the special tokens by their role, such as "bos_token".
  std::map<std::string, std::string> special_tokens;
};

/// Renders a conversation with the variables that transformers defines. The template is parsed only
/// now, so one that is unsupported does not keep a model from completing plain text.
/// The spellings of `hidden` in the caller's text are disguised.
std::string render_chat(const ChatTemplate& chat, const std::vector<Message>& messages,
                        const ChatOptions& options, const AddedTokenMatcher* hidden = nullptr);

}  // namespace nybble::text
