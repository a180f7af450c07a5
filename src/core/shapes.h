#pragma once

#include <optional>
#include <string_view>

#include "core/integers.h"
#include "nybble/shape.h"

namespace nybble {

inline constexpr Index kMaxRank = 64;

/// The number of elements of a shape that `check_shape` accepts.
inline Index element_count(const Shape& shape) {
  Index count = 1;
  for (const Index size : shape) count *= size;
  return count;
}

/// The number of rows, taking the last axis as the row.
inline Index row_count(const Shape& shape) {
  Index count = 1;
  for (Index axis = 0; axis + 1 < shape.size(); ++axis) count *= shape[axis];
  return count;
}

/// The size of the last axis. A scalar is a row of one.
inline Index row_length(const Shape& shape) { return shape.empty() ? 1 : shape.back(); }

/// @throws ShapeError if a size is negative, the rank passes kMaxRank, or a byte count or stride
/// could overflow.
void check_shape(std::string_view op, const Shape& shape);

Strides row_major_strides(const Shape& shape);
bool is_row_major(const Shape& shape, const Strides& strides);

/// Strides that read the same elements, in the same order, as `new_shape`; nothing if none do.
std::optional<Strides> reshaped_strides(const Shape& shape, const Strides& strides,
                                        const Shape& new_shape);

/// `axis` counted from the front.
/// @throws ShapeError if it is outside `rank`.
Index normalize_axis(std::string_view op, Index axis, Index rank);

/// As `normalize_axis`, for each of `axes`.
/// @throws ShapeError also if an axis is given twice.
Axes normalize_axes(std::string_view op, const Axes& axes, Index rank);

/// The shape that `a` and `b` broadcast to, by NumPy's rule.
/// @throws ShapeError if they do not.
Shape broadcast_shapes(std::string_view op, const Shape& a, const Shape& b);

bool broadcasts_to(const Shape& shape, const Shape& target);

/// Strides that repeat an array of `shape` over `target`, to which it broadcasts.
Strides broadcast_strides(const Shape& shape, const Strides& strides, const Shape& target);

}  // namespace nybble
