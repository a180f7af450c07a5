#pragma once

#include <filesystem>

#include "io/stored_tensor.h"

// Each function checks the headers, and throws IoError or FormatError naming the path.

namespace nybble {

/// The tensors of one .safetensors file.
OpenedFile open_safetensors(const MappedFile& file);

/// The tensors that a .safetensors.index.json lists, each from the shard that it names.
OpenedFile open_safetensors_shards(const std::filesystem::path& index_path);

/// The weights of a Hugging Face model folder: its index and shards, or else model.safetensors.
OpenedFile open_safetensors_folder(const std::filesystem::path& folder);

}  // namespace nybble
