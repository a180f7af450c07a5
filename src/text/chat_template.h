#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "nybble/tokenizer.h"

namespace nybble::text {

/// The Jinja template that lays out a conversation, with what it needs from the tokenizer.
struct ChatTemplate {
  std::string source;  ///< Empty if the model has none.
  std::string origin;  ///< The file that it came from, for errors.
  /// The text of the special tokens by their role, such as "bos_token".
  std::map<std::string, std::string> special_tokens;
};

/// Rewrites a text of the caller's before the template sees it.
using Disguise = std::function<std::string(std::string_view text)>;

/// Renders a conversation with the variables that transformers defines. The template is parsed only
/// now, so one that is unsupported does not keep a model from completing plain text.
std::string render_chat(const ChatTemplate& chat, const std::vector<Message>& messages,
                        const ChatTemplateOptions& options, const Disguise& hide = {});

}  // namespace nybble::text
