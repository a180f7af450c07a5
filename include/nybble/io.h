#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <string>

#include "nybble/tensor.h"

namespace nybble {

/// Tensors by name.
using TensorMap = std::map<std::string, Tensor, std::less<>>;

/// The tensors of a .safetensors file, a sharded checkpoint's .safetensors.index.json, or a .gguf
/// file, under the names that the file gives them. Quantized tensors stay quantized.
///
/// The file is mapped, not read: the tensors are read-only views of it. While one is alive the
/// file may be deleted or replaced by a rename, but must not be rewritten in place.
///
/// @throws IoError if a file cannot be read; FormatError if it is cut off or corrupt.
TensorMap load(const std::filesystem::path& path);

}  // namespace nybble
