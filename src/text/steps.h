#pragma once

#include <functional>
#include <string>
#include <string_view>

// The steps around the BPE model, named as in tokenizer.json. A family of tokenizers is a file that
// makes its own steps, as byte_level.h does.

namespace nybble::text {

/// Rewrites text before it is cut.
using Normalizer = std::function<std::string(std::string_view text)>;

/// Receives a piece of text, which is never empty and lives only for the call.
using OnPiece = std::function<void(std::string_view piece)>;

/// Cuts text into pieces that no token spans, and may respell them.
using PreTokenizer = std::function<void(std::string_view text, const OnPiece& on_piece)>;

/// Turns a token's spelling in the vocabulary into the bytes that it stands for.
using Decoder = std::function<std::string(std::string_view spelling)>;

}  // namespace nybble::text
