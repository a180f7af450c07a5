#pragma once

#include <string>
#include <string_view>

#include "text/added_tokens.h"

// A template mixes its own special tokens with the text of messages. To tell them apart afterwards,
// a spelling in a message passes through with its first character written in noncharacters, which
// Unicode sets aside for such use. The rest of the message is unchanged, so the template can still
// trim and split it.

namespace nybble::text {

/// `text`, in which `tokens` finds nothing.
std::string disguise(std::string_view text, const AddedTokenMatcher& tokens);

/// Undoes `disguise`.
std::string reveal(std::string_view text);

}  // namespace nybble::text
