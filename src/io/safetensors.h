#pragma once

#include <filesystem>

#include "nybble/io.h"

// Each function returns read-only views of the mapped files, and throws IoError or FormatError
// naming the path.

namespace nybble {

/// The tensors of one .safetensors file.
TensorMap load_safetensors(const std::filesystem::path& path);

/// The tensors that a .safetensors.index.json lists, each from the shard that it names.
TensorMap load_safetensors_shards(const std::filesystem::path& index_path);

/// The weights of a Hugging Face model folder: its index and shards, or else model.safetensors.
TensorMap load_safetensors_folder(const std::filesystem::path& folder);

}  // namespace nybble
