#pragma once

#include "io/gguf_metadata.h"
#include "io/output.h"
#include "nybble/io.h"

namespace nybble {

/// A tensor for a GGUF file, which is made when its turn comes.
struct GgufArray {
  std::string name;
  GgufType type;
  Shape shape;
  std::function<Tensor()> make;  ///< As UnwrittenArray's.
};

/// The values or blocks of `tensor`, as ggml lays them out.
/// @throws FormatError for a scale to which ggml would give another value.
Tensor gguf_data(const Tensor& tensor);

/// Writes version 3 of GGUF, with the library's keys after `metadata`. Names and keys must be
/// UTF-8.
/// @throws FormatError for a name, key or tensor that GGUF cannot hold.
void write_gguf(Output& out, const TensorMap& tensors, GgufMetadata metadata,
                const ProgressCallback& progress);

/// The same for arrays that GGUF's own types describe in full.
void write_gguf_arrays(Output& out, std::span<const GgufArray> arrays, GgufMetadata metadata,
                       const ProgressCallback& progress);

}  // namespace nybble
