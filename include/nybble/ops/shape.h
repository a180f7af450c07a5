#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "nybble/ops/reduce.h"
#include "nybble/tensor.h"

// Views share storage with their operand. A view of a quantized tensor stays quantized where it
// leaves every block whole; otherwise it holds the exact dequantized values. It is read-only unless
// it is a run of consecutive blocks that share no scale with others.
namespace nybble {

/// The same elements, in row-major order, in another shape; one size may be -1. A view if the
/// strides allow it, and a copy if not.
Tensor reshape(const Tensor& x, const Shape& shape);

/// `reshape` that merges the axes from `first` to `last`, both included. A scalar becomes [1].
Tensor flatten(const Tensor& x, std::int64_t first = 0, std::int64_t last = -1);
inline Tensor ravel(const Tensor& x) { return flatten(x); }

/// A view without the given axes, or by default without every axis of size 1.
/// @throws ShapeError if a given axis has another size.
Tensor squeeze(const Tensor& x, const AxisSet& axis = {});

/// A view with new axes of size 1. `axis` counts among those of the result.
Tensor expand_dims(const Tensor& x, const AxisSet& axis);

/// A view whose axis i is axis `order[i]` of `x`. By default the axes are reversed.
Tensor transpose(const Tensor& x, const std::optional<Axes>& order = {});

/// A view with two axes exchanged.
Tensor swapaxes(const Tensor& x, std::int64_t first, std::int64_t second);

/// A view with axes moved to new places, and the others in their old order.
Tensor moveaxis(const Tensor& x, const AxisSet& source, const AxisSet& destination);

/// A view that runs backward along the given axes, or by default along all.
Tensor flip(const Tensor& x, const AxisSet& axis = {});
inline Tensor reverse(const Tensor& x, const AxisSet& axis = {}) { return flip(x, axis); }

/// A view of every `step`-th position from `start` up to `limit`, along one axis.
/// @throws IndexError unless 0 <= start <= limit <= size and step > 0. Nothing is clamped.
Tensor slice(const Tensor& x, std::int64_t axis, std::int64_t start, std::int64_t limit,
             std::int64_t step = 1);

/// As above, along every axis at once. Without `steps`, all are 1.
Tensor slice(const Tensor& x, const Shape& starts, const Shape& limits, const Shape& steps = {});
/// Keeps three lists of one number each from being read as an axis, a start and a limit.
inline Tensor slice(const Tensor& x, std::initializer_list<std::int64_t> starts,
                    std::initializer_list<std::int64_t> limits,
                    std::initializer_list<std::int64_t> steps) {
  return slice(x, Shape(starts), Shape(limits), Shape(steps));
}

/// Views of `sections` equal parts of an axis.
/// @throws ShapeError unless they divide it.
std::vector<Tensor> split(const Tensor& x, std::int64_t sections, std::int64_t axis = 0);

/// The views [:indices[0]], [indices[0]:indices[1]], ..., [indices[n - 1]:] along an axis.
std::vector<Tensor> split(const Tensor& x, const Shape& indices, std::int64_t axis = 0);
inline std::vector<Tensor> split(const Tensor& x, std::initializer_list<std::int64_t> indices,
                                 std::int64_t axis = 0) {
  return split(x, Shape(indices), axis);
}

/// A view of each position along an axis, without that axis.
std::vector<Tensor> unstack(const Tensor& x, std::int64_t axis = 0);

/// A read-only view that repeats `x` over `shape`, by NumPy's rule.
Tensor broadcast_to(const Tensor& x, const Shape& shape);

/// As above, but axis i of `x` becomes axis `axes[i]` of the result.
Tensor broadcast_to(const Tensor& x, const Shape& shape, const Axes& axes);

/// `x` itself if it is row-major or quantized, and a row-major copy if not.
Tensor contiguous(const Tensor& x);

}  // namespace nybble
