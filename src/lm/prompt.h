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

/// A tokenizer may have more tokens than its model embeds, which is harmless until one is used.
/// @throws FormatError naming `path` if one of `ids` is such a token.
void check_embedded(std::span<const Token> ids, const Tokenizer& tokenizer, std::int64_t vocabulary,
                    std::string_view path);

}  // namespace nybble
