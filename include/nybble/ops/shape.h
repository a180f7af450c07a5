#pragma once

#include <cstdint>
#include <optional>

#include "nybble/tensor.h"

// Views share storage with their operand. A view of a quantized tensor stays quantized where it
// keeps whole rows in order; otherwise it holds the exact dequantized values.
namespace nybble {

/// The same elements, in row-major order, in another shape; one size may be -1. A view if the
/// strides allow it, and a copy if not.
Tensor reshape(const Tensor& x, const Shape& shape);

/// A view whose axis i is axis `order[i]` of `x`. By default the axes are reversed.
Tensor transpose(const Tensor& x, const std::optional<Axes>& order = {});

/// A view with two axes exchanged.
Tensor swapaxes(const Tensor& x, std::int64_t first, std::int64_t second);

/// A view of every `step`-th position from `start` up to `limit`, along one axis.
/// @throws IndexError unless 0 <= start <= limit <= size and step > 0. Nothing is clamped.
Tensor slice(const Tensor& x, std::int64_t axis, std::int64_t start, std::int64_t limit,
             std::int64_t step = 1);

/// A read-only view that repeats `x` over `shape`, by NumPy's rule.
Tensor broadcast_to(const Tensor& x, const Shape& shape);

/// `x` itself if it is plain and row-major, and such a copy if not.
Tensor contiguous(const Tensor& x);

}  // namespace nybble
