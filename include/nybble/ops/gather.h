#pragma once

#include <cstdint>

#include "nybble/tensor.h"

// Windows whose starts are in an integer tensor, as in StableHLO. Unlike an index, a start neither
// wraps nor raises: it is clamped so that its window lies inside the operand. A window that is
// larger than its axis is a ShapeError.
namespace nybble {

/// How `gather` and `scatter` read their indices and lay out their windows. The comments give
/// StableHLO's names for the two.
struct WindowAxes {
  /// The axes of the result, or of the updates, that run within a window, in ascending order. The
  /// others are those of the indices. (offset_dims, update_window_dims)
  Axes window;
  /// The operand's axes along which a window has size 1 and no axis.
  /// (collapsed_slice_dims, inserted_window_dims)
  Axes collapsed;
  /// The operand's axis for each component of a start; along the others, windows start at 0.
  /// (start_index_map, scatter_dims_to_operand_dims)
  Axes indexed;
  /// The axis of the indices that holds those components. If it is their rank, each index is a
  /// whole start. (index_vector_dim)
  std::int64_t index_vector = -1;
  /// Axes of the operand and of the indices that are walked in step. They too have no axis in a
  /// window. (operand_batching_dims and start_indices_batching_dims, and scatter's like them)
  Axes operand_batch;
  Axes index_batch;
};

/// The window of `x` at each start in `indices`. `sizes` has one entry for each axis of `x`.
Tensor gather(const Tensor& x, const Tensor& indices, const WindowAxes& axes, const Shape& sizes);

/// `indices` [..., k] name positions in the first k axes of `x`. The result is [..., the others].
Tensor gather(const Tensor& x, const Tensor& indices);

/// A copy of `x` with a window of `updates` added at each start, in order.
/// @throws DTypeError if `x` is bool, or `updates` are of a higher kind than `x`.
Tensor scatter(const Tensor& x, const Tensor& indices, const Tensor& updates,
               const WindowAxes& axes);

/// As above, with `updates` in the shape of `gather(x, indices)`.
Tensor scatter(const Tensor& x, const Tensor& indices, const Tensor& updates);

/// A copy of the one window of `sizes` at `starts`, a vector with an entry for each axis of `x`.
Tensor dynamic_slice(const Tensor& x, const Tensor& starts, const Shape& sizes);

/// A copy of `x` with `update`, which has the same rank, in place of the window at `starts`.
Tensor dynamic_update_slice(const Tensor& x, const Tensor& update, const Tensor& starts);

}  // namespace nybble
