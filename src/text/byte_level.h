#pragma once

#include <string>
#include <string_view>

#include "text/steps.h"

// GPT-2's scheme: the vocabulary spells each byte as one visible character, such as Ġ for a space.

namespace nybble::text {

struct ByteLevelOptions {
  /// Puts a space before a text that lacks one.
  bool add_prefix_space = false;
  /// First cuts the text into words as GPT-2 does.
  bool use_regex = true;
};

/// Respells text in the byte alphabet.
PreTokenizer byte_level(const ByteLevelOptions& options = {});

/// The bytes that `spelling` stands for; itself, if it is not in the byte alphabet.
std::string decode_byte_level(std::string_view spelling);

}  // namespace nybble::text
