#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "io/mapped_file.h"
#include "nybble/tensor.h"

namespace nybble {

/// The shape with these sizes, or nothing if no tensor can have it.
std::optional<Shape> checked_shape(std::span<const std::uint64_t> sizes);

/// The row-major tensor whose bytes the caller has found to lie in `file`, from `offset` on. It is
/// a read-only view that keeps the mapping alive, or a copy if the bytes are misaligned.
Tensor stored_tensor(const MappedFile& file, std::int64_t offset, DType dtype, const Shape& shape);

}  // namespace nybble
