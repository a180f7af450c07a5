#pragma once

#include <cstdint>
#include <filesystem>

#include "io/gguf_metadata.h"

namespace nybble::text {

/// The keys "tokenizer.*" with which llama.cpp and `Tokenizer::load` read the tokenizer at `path`
/// from a GGUF file. `path` is whatever `Tokenizer::load` takes.
///
/// There is a token for each of the model's `vocabulary_size` rows: unused ones fill the gaps, and
/// added tokens beyond the rows are left out. GGUF has no place for an added token's options, such
/// as `lstrip`.
///
/// @throws IoError, or FormatError naming what GGUF cannot describe.
GgufMetadata gguf_tokenizer_metadata(const std::filesystem::path& path,
                                     std::int64_t vocabulary_size);

}  // namespace nybble::text
