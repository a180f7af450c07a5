#pragma once

#include "io/output.h"
#include "nybble/io.h"

namespace nybble {

/// Names and metadata must be UTF-8, and no key the library's.
void write_safetensors(Output& out, const TensorMap& tensors, const SaveOptions& options);

}  // namespace nybble
