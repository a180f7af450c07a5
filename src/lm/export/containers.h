#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "lm/outline.h"

// Which formats the files of other tools can hold.
namespace nybble {

/// What a matrix's rows must be a multiple of in GGUF; nothing if that has no such format.
std::optional<Index> gguf_row_multiple(Format format);

/// Why llama.cpp could not run `model` in `format`, one of `model_formats`; nothing if it could.
std::optional<std::string> why_not_gguf(const Outline& model, std::string_view format);

/// The same for compressed-tensors, where the embedding and the output matrix stay plain.
std::optional<std::string> why_not_compressed_tensors(const Outline& model,
                                                      std::string_view format);

}  // namespace nybble
