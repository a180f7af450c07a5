#pragma once

#include <string_view>

#include "backends/primitives.h"
#include "nybble/tensor.h"

// What every kind of indexing comes down to. `positions` are int64, and count in row-major order
// through the axes of `x` that `at` names. Kernels trust them: they must lie inside those axes, and
// in storage that the caller of the public op cannot reach.
namespace nybble {

/// Positions from the user's `indices` into an axis of `size`.
/// @throws DTypeError unless they are integers; IndexError unless they are in [-size, size).
Tensor wrap_indices(std::string_view op, const Tensor& indices, Index axis, Index size);

/// The positions of the true elements of `mask`, among all of its axes.
Tensor true_positions(const Tensor& mask);

/// 0, 1, ... up to `count`.
Tensor all_positions(Index count, Device device);

/// `shape` with the shape of `positions` in place of the axes that they count through.
Shape gathered_shape(const Shape& shape, const Tensor& positions, primitive::Gather at);

Tensor gather_at(const Tensor& x, const Tensor& positions, primitive::Gather at);

// `updates` have the dtype of `x`, and the shape that `gather_at` gives.

Tensor add_at(const Tensor& x, const Tensor& positions, const Tensor& updates,
              primitive::Gather at);
/// Of several updates to one position, the last stays.
Tensor set_at(const Tensor& x, const Tensor& positions, const Tensor& updates,
              primitive::Gather at);
/// `set_at` in place, for a plain and writable `target` when nothing needs recording.
void write_at(const Tensor& target, const Tensor& positions, const Tensor& updates,
              primitive::Gather at);

}  // namespace nybble
