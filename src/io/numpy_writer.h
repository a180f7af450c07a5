#pragma once

#include "io/output.h"
#include "nybble/io.h"

namespace nybble {

/// @throws FormatError unless there is one tensor, which NumPy has a dtype for, and no metadata.
void write_npy(Output& out, const TensorMap& tensors, const SaveOptions& options);

/// Names and metadata must be UTF-8, and no key the library's.
void write_npz(Output& out, const TensorMap& tensors, const SaveOptions& options);

}  // namespace nybble
