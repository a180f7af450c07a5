#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>

#include "io/mapped_file.h"
#include "nybble/io.h"

namespace nybble {

/// The shape with these sizes, or nothing if no tensor can have it.
std::optional<Shape> checked_shape(std::span<const std::uint64_t> sizes);

/// The row-major tensor whose bytes the caller has found to lie in `file`, from `offset` on. It is
/// a read-only view that keeps the mapping alive, or a copy if the bytes are misaligned. The
/// process stops holding those pages of the file when the view is gone, or the copy made.
Tensor stored_tensor(const MappedFile& file, std::int64_t offset, DType dtype, const Shape& shape);

/// A tensor of a file, not yet read. Reading may copy, so a model reads one at a time.
struct UnreadTensor {
  std::int64_t bytes;
  std::function<Tensor()> read;
};

using UnreadTensors = std::map<std::string, UnreadTensor, std::less<>>;

TensorMap read_all(const UnreadTensors& tensors);

}  // namespace nybble
