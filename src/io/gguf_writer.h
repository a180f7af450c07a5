#pragma once

#include "io/gguf_metadata.h"
#include "io/output.h"
#include "nybble/io.h"

namespace nybble {

/// Writes version 3 of GGUF, with the library's keys after `metadata`. Names and keys must be
/// UTF-8.
/// @throws FormatError for a name, key or tensor that GGUF cannot hold.
void write_gguf(Output& out, const TensorMap& tensors, GgufMetadata metadata,
                const ProgressCallback& progress);

}  // namespace nybble
