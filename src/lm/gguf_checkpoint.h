#pragma once

#include <filesystem>

#include "lm/checkpoint.h"

namespace nybble {

/// The model that `path` is, or is a part of, under transformers' names.
/// @throws FormatError naming an architecture or a setting that cannot be honoured.
Checkpoint open_gguf_checkpoint(const std::filesystem::path& path);

}  // namespace nybble
