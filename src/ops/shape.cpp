// The views that are made of the basic ones in views.cpp.

#include "nybble/ops/shape.h"

#include "ops/axes.h"
#include "ops/slices.h"

namespace nybble {
namespace {

Axes axes_or_all(std::string_view op, const AxisSet& set, Index rank) {
  return set.axes() ? normalize_axes(op, *set.axes(), rank) : axis_range(0, rank);
}

// An empty axis can be cut into any number of parts, more than memory holds.
void check_part_count(std::string_view op, Index count) {
  constexpr Index kMaxParts = Index{1} << 22;
  if (count > kMaxParts) {
    throw ShapeError(message(op, ": would give ", count, " tensors; the limit is ", kMaxParts));
  }
}

}  // namespace

Tensor flatten(const Tensor& x, Index first, Index last) {
  const Shape shape = x.ndim() == 0 ? Shape{1} : x.shape();
  first = normalize_axis("flatten", first, shape.size());
  last = normalize_axis("flatten", last, shape.size());
  if (first > last) {
    throw ShapeError(
        message("flatten: got axes ", first, " to ", last, "; expected first <= last"));
  }
  return reshape(x, joined(sizes_between(shape, 0, first),
                           {element_count(sizes_between(shape, first, last + 1))},
                           sizes_between(shape, last + 1, shape.size())));
}

Tensor squeeze(const Tensor& x, const AxisSet& axis) {
  Axes dropped;
  for (const Index each : axes_or_all("squeeze", axis, x.ndim())) {
    if (x.shape(each) == 1) {
      dropped.push_back(each);
    } else if (axis.axes()) {
      throw ShapeError(message("squeeze: axis ", each, " of ", x.shape(), " has size ",
                               x.shape(each), "; expected 1"));
    }
  }
  return reshape(x, sizes_at(x.shape(), other_axes(dropped, x.ndim())));
}

Tensor expand_dims(const Tensor& x, const AxisSet& axis) {
  const Axes given = axis.axes().value_or(Axes{});
  Shape shape = Shape::filled(x.ndim() + given.size(), 1);
  check_shape("expand_dims", shape);
  const Axes kept = other_axes(normalize_axes("expand_dims", given, shape.size()), shape.size());
  for (Index i = 0; i < kept.size(); ++i) shape[kept[i]] = x.shape(i);
  return reshape(x, shape);
}

Tensor moveaxis(const Tensor& x, const AxisSet& source, const AxisSet& destination) {
  const Axes from = axes_or_all("moveaxis", source, x.ndim());
  const Axes to = axes_or_all("moveaxis", destination, x.ndim());
  if (from.size() != to.size()) {
    throw ShapeError(message("moveaxis: got axes ", from, " and places ", to,
                             "; expected a place for each axis"));
  }
  return transpose(x, sizes_at(joined(from, other_axes(from, x.ndim())),
                               inverse_order(joined(to, other_axes(to, x.ndim())))));
}

Tensor flip(const Tensor& x, const AxisSet& axis) {
  Tensor view = reshape(x, x.shape());
  for (const Index each : axes_or_all("flip", axis, x.ndim())) {
    view = clamped_slice(view, each, {.step = -1});
  }
  return view;
}

Tensor slice(const Tensor& x, const Shape& starts, const Shape& limits, const Shape& steps) {
  const Index rank = x.ndim();
  if (starts.size() != rank || limits.size() != rank || (!steps.empty() && steps.size() != rank)) {
    throw ShapeError(message("slice: got starts ", starts, ", limits ", limits, " and steps ",
                             steps, " for shape ", x.shape(),
                             "; expected one of each for every axis"));
  }
  Tensor view = rank == 0 ? reshape(x, {}) : x;
  for (Index axis = 0; axis < rank; ++axis) {
    view = slice(view, axis, starts[axis], limits[axis], steps.empty() ? 1 : steps[axis]);
  }
  return view;
}

std::vector<Tensor> split(const Tensor& x, Index sections, Index axis) {
  const Index size = x.shape(normalize_axis("split", axis, x.ndim()));
  if (sections <= 0 || size % sections != 0) {
    throw ShapeError(message("split: got ", sections, " sections for axis ", axis, " of ",
                             x.shape(), "; expected a positive divisor of ", size,
                             ", or a list of indices"));
  }
  check_part_count("split", sections);
  Shape indices;
  for (Index i = 1; i < sections; ++i) indices.push_back(size / sections * i);
  return split(x, indices, axis);
}

std::vector<Tensor> split(const Tensor& x, const Shape& indices, Index axis) {
  axis = normalize_axis("split", axis, x.ndim());
  const Tensor source = indices.empty() ? x : sliceable(x, axis, indices);
  std::vector<Tensor> parts;
  Index start = 0;
  for (const Index stop : joined(indices, {x.shape(axis)})) {
    parts.push_back(clamped_slice(source, axis, {start, stop}));
    start = stop;
  }
  return parts;
}

std::vector<Tensor> unstack(const Tensor& x, Index axis) {
  axis = normalize_axis("unstack", axis, x.ndim());
  check_part_count("unstack", x.shape(axis));
  const Tensor source = sliceable(x, axis, {1});
  std::vector<Tensor> parts(x.shape(axis));
  for (Index i = 0; i < x.shape(axis); ++i) parts[i] = squeeze(slice(source, axis, i, i + 1), axis);
  return parts;
}

Tensor broadcast_to(const Tensor& x, const Shape& shape, const Axes& axes) {
  check_shape("broadcast_to", shape);
  const Axes places = normalize_axes("broadcast_to", axes, shape.size());
  if (places.size() != x.ndim() || !broadcasts_to(x.shape(), sizes_at(shape, places))) {
    throw ShapeError(message("broadcast_to: cannot place ", x.shape(), " on axes ", axes, " of ",
                             shape, "; each axis needs a place, and its size or 1"));
  }
  const Tensor full_rank = expand_dims(x, axis_range(x.ndim(), shape.size()));
  const Axes order = inverse_order(joined(places, other_axes(places, shape.size())));
  return broadcast_to(transpose(full_rank, order), shape);
}

}  // namespace nybble
