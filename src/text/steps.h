#pragma once

#include <functional>
#include <string>
#include <string_view>

// The steps around the BPE model, named as in tokenizer.json. A family of tokenizers is a file that
// makes its own steps, as byte_level.h does.

namespace nybble::text {

template <class Signature>
struct Step {
  /// Such as "Prepend(▁)". Steps that are described alike do the same.
  std::string description;
  std::function<Signature> run;

  bool operator==(const Step& other) const { return description == other.description; }
};

/// Rewrites text before it is cut.
using Normalizer = Step<std::string(std::string_view text)>;

/// Receives a piece of text, which is never empty and lives only for the call.
using OnPiece = std::function<void(std::string_view piece)>;

/// Cuts text into pieces that no token spans, and may respell them. `is_first` says that nothing
/// comes before the text, not even an added token.
using PreTokenizer = Step<void(std::string_view text, bool is_first, const OnPiece& on_piece)>;

struct Decoder {
  /// Turns a token's spelling in the vocabulary into the bytes that it stands for.
  std::function<std::string(std::string_view spelling)> bytes_of;
  /// A space at the start of a text was put there by encoding, and is dropped.
  bool drops_first_space = false;
};

}  // namespace nybble::text
