#pragma once

#include <span>

#include "io/unwritten_array.h"
#include "nybble/io.h"

namespace nybble {

/// Names and metadata must be UTF-8, and no key the library's.
void write_safetensors(Output& out, const TensorMap& tensors, const SaveOptions& options);

/// Makes the arrays in the order given, which need not be the file's. `metadata` is written as it
/// is.
void write_safetensors_arrays(Output& out, std::span<const UnwrittenArray> arrays,
                              const Metadata& metadata, const ProgressCallback& progress);

}  // namespace nybble
