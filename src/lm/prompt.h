#pragma once

#include <vector>

#include "nybble/model.h"

namespace nybble {

/// The ids that ask for the assistant's next turn, with the system prompt and variables of
/// `options`.
/// @throws ValueError if both `messages` and `options` have a system prompt.
std::vector<Token> chat_prompt(const Tokenizer& tokenizer, std::vector<Message> messages,
                               const GenerateOptions& options);

/// @throws ValueError if an option is out of range.
void check_options(const GenerateOptions& options);

}  // namespace nybble
