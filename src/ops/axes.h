#pragma once

#include <algorithm>
#include <optional>

#include "ops/checks.h"

// Arithmetic on shapes and lists of axes, for the ops that rearrange their operands.
namespace nybble {

/// `first`, `first` + 1, ... up to but without `last`.
inline Axes axis_range(Index first, Index last) {
  Axes axes;
  for (Index axis = first; axis < last; ++axis) axes.push_back(axis);
  return axes;
}

inline bool contains(const Axes& axes, Index axis) {
  return std::ranges::find(axes, axis) != axes.end();
}

/// Where `axis` stands in `axes`.
inline Index place_of(const Axes& axes, Index axis) {
  return std::ranges::find(axes, axis) - axes.begin();
}

/// The axes below `rank` that are not among `axes`.
inline Axes other_axes(const Axes& axes, Index rank) {
  Axes others;
  for (Index axis = 0; axis < rank; ++axis) {
    if (!contains(axes, axis)) others.push_back(axis);
  }
  return others;
}

inline Shape joined(Shape first, const Shape& second, const Shape& third = {}) {
  for (const Index value : second) first.push_back(value);
  for (const Index value : third) first.push_back(value);
  return first;
}

/// The entries of `shape` at `axes`.
inline Shape sizes_at(const Shape& shape, Axes axes) {
  for (Index& axis : axes) axis = shape[axis];
  return axes;
}

/// The entries of `shape` from `first` up to `last`.
inline Shape sizes_between(const Shape& shape, Index first, Index last) {
  return {shape.begin() + first, shape.begin() + last};
}

/// The order that undoes a transposition by `order`.
inline Axes inverse_order(const Axes& order) {
  Axes inverse = order;
  for (Index i = 0; i < order.size(); ++i) inverse[order[i]] = i;
  return inverse;
}

/// The vector `x` as axis `axis` of a tensor of `rank`, for broadcasting.
inline Tensor along_axis(const Tensor& x, Index axis, Index rank) {
  Shape shape = Shape::filled(rank, 1);
  shape[axis] = x.size();
  return reshape(x, shape);
}

/// `x` with all axes but the last merged into rows.
inline Tensor as_matrix(const Tensor& x) {
  return reshape(x, {row_count(x.shape()), row_length(x.shape())});
}

/// `x` as a contiguous [A, N, B], where N is the axes from `first` up to `last`.
inline Tensor around_axes(const Tensor& x, Index first, Index last) {
  const auto merged = [&x](Index from, Index to) {
    return element_count(sizes_between(x.shape(), from, to));
  };
  return reshape(dense(x), {merged(0, first), merged(first, last), merged(last, x.ndim())});
}

/// As above, where N is `axis` or else everything.
inline Tensor around_axis(std::string_view op, const Tensor& x, std::optional<Index> axis) {
  if (!axis) return around_axes(x, 0, x.ndim());
  const Index at = normalize_axis(op, *axis, x.ndim());
  return around_axes(x, at, at + 1);
}

/// For a view of a temporary: nobody else holds its storage, so it may be written like any result.
inline Tensor as_result(Tensor view) {
  view.impl().is_view = false;
  return view;
}

}  // namespace nybble
