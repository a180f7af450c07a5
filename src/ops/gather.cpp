#include "nybble/ops/gather.h"

#include "nybble/ops/creation.h"
#include "nybble/ops/indexing.h"
#include "nybble/ops/math.h"
#include "ops/axes.h"
#include "ops/elementwise.h"
#include "ops/positions.h"
#include "tensor/recording.h"

namespace nybble {
namespace {

// The starts of windows in one operand, and a checked description of their axes.
//
// An axis that every window spans is "whole", and the others are "addressed". With the addressed
// axes first, windows are rows at positions [starts..., addressed window axes...].
class Windows {
 public:
  Windows(std::string_view op, const Tensor& x, const Tensor& indices, const WindowAxes& given)
      : op_(op), shape_(x.shape()) {
    require_integer(op, "the index tensor", indices.dtype());
    admit(op, std::array{x, indices});
    const Tensor vectors =
        given.index_vector == indices.ndim() ? expand_dims(indices, -1) : indices;
    const Index vector_axis = normalize_axis(op, given.index_vector, vectors.ndim());
    starts_ = moveaxis(vectors.cast(DType::kInt64), vector_axis, -1);
    start_shape_ = sizes_between(starts_.shape(), 0, starts_.ndim() - 1);

    indexed_ = normalize_axes(op, given.indexed, x.ndim());
    if (indexed_.size() != starts_.shape(-1)) {
      throw ShapeError(message(op, ": indices ", indices.shape(), " hold starts of length ",
                               starts_.shape(-1), "; expected one entry for each of axes ",
                               indexed_));
    }
    pair_batch_axes(given, indices, vector_axis);
    spanned_ = other_axes(normalize_axes(op, joined(given.collapsed, batch_), x.ndim()), x.ndim());
    window_ = normalize_axes(op, given.window, start_shape_.size() + given.window.size());
    if (window_.size() != spanned_.size() || !std::ranges::is_sorted(window_)) {
      throw ShapeError(
          message(op, ": got window axes ", given.window,
                  "; expected one, in ascending order, for each of the operand's axes ", spanned_));
    }
  }

  Tensor read(const Tensor& x, const Shape& sizes) const {
    const Layout layout = locate(sizes);
    const Tensor rows = gather_at(arranged(x, layout.order), layout.positions, layout.at);
    return as_result(dense(transpose(rows, inverse_order(layout.window_order))));
  }

  // `combine` is `add_at` or `set_at`.
  Tensor write(const Tensor& x, const Tensor& updates, decltype(add_at)* combine) const {
    if (kind_of(updates.dtype()) > kind_of(x.dtype())) {
      throw DTypeError(message(op_, ": got updates of ", updates.dtype(), " for an operand of ",
                               x.dtype(), "; cast one of them"));
    }
    if (updates.ndim() != start_shape_.size() + window_.size() ||
        sizes_at(updates.shape(), other_axes(window_, updates.ndim())) != start_shape_) {
      throw ShapeError(message(op_, ": got updates ", updates.shape(),
                               "; expected windows on axes ", window_, " and sizes ", start_shape_,
                               " on the others"));
    }
    Shape sizes = Shape::filled(shape_.size(), 1);
    for (Index i = 0; i < window_.size(); ++i) sizes[spanned_[i]] = updates.shape(window_[i]);
    const Layout layout = locate(sizes);
    const Tensor result =
        combine(arranged(x, layout.order), layout.positions,
                transpose(updates.cast(x.dtype()), layout.window_order), layout.at);
    return as_result(dense(transpose(result, inverse_order(layout.order))));
  }

 private:
  struct Layout {
    Axes order;         // Of the operand's axes: addressed, then whole.
    Axes window_order;  // Of the result's or the updates' axes, to match.
    Tensor positions;
    primitive::Gather at;
  };

  // Left alone if possible, so that a quantized table stays so.
  static Tensor arranged(const Tensor& x, const Axes& order) {
    return std::ranges::is_sorted(order) ? x : transpose(x, order);
  }

  void pair_batch_axes(const WindowAxes& given, const Tensor& indices, Index vector_axis) {
    batch_ = normalize_axes(op_, given.operand_batch, shape_.size());
    start_batch_ = normalize_axes(op_, given.index_batch, indices.ndim());
    const auto is_indexed = [this](Index axis) { return contains(indexed_, axis); };
    if (sizes_at(shape_, batch_) != sizes_at(indices.shape(), start_batch_) ||
        contains(start_batch_, vector_axis) || std::ranges::any_of(batch_, is_indexed)) {
      throw ShapeError(message(op_, ": got batch axes ", batch_, " of ", shape_, " and ",
                               start_batch_, " of ", indices.shape(),
                               "; expected pairs of one size that play no other part"));
    }
    for (Index& axis : start_batch_) axis -= axis > vector_axis ? 1 : 0;
  }

  void check_sizes(const Shape& sizes) const {
    bool valid = sizes.size() == shape_.size();
    for (Index axis = 0; valid && axis < sizes.size(); ++axis) {
      const Index limit = contains(batch_, axis) ? 1 : shape_[axis];
      const Index least = contains(spanned_, axis) || contains(batch_, axis) ? 0 : 1;
      valid = sizes[axis] >= least && sizes[axis] <= limit &&
              (contains(spanned_, axis) || sizes[axis] <= 1);
    }
    if (!valid) {
      throw ShapeError(message(op_, ": got a window of ", sizes, " for shape ", shape_,
                               "; expected a size within each axis, and 1 for a collapsed one"));
    }
  }

  // Where each window of `size` starts along `axis`; broadcasts to `start_shape_`.
  Tensor start_along(Index axis, Index size) const {
    if (contains(indexed_, axis)) {
      return clamp(starts_[{kEllipsis, place_of(indexed_, axis)}], 0, shape_[axis] - size);
    }
    if (!contains(batch_, axis)) return zeros({}, DType::kInt64, starts_.device());
    return along_axis(all_positions(shape_[axis], starts_.device()),
                      start_batch_[place_of(batch_, axis)], start_shape_.size());
  }

  Layout locate(const Shape& sizes) const {
    check_sizes(sizes);
    Axes whole;
    for (const Index axis : spanned_) {
      if (sizes[axis] == shape_[axis]) whole.push_back(axis);
    }
    const Axes addressed = other_axes(whole, shape_.size());
    Layout layout{.order = joined(addressed, whole),
                  .window_order = other_axes(window_, start_shape_.size() + window_.size()),
                  .at = {0, addressed.size()}};
    for (const Index axis : layout.order) {
      if (contains(spanned_, axis))
        layout.window_order.push_back(window_[place_of(spanned_, axis)]);
    }
    check_shape(op_, joined(start_shape_, sizes_at(sizes, spanned_)));

    // A position is that of its window's corner plus an offset that all windows share.
    Tensor corners = zeros(start_shape_, DType::kInt64, starts_.device());
    Tensor offsets = zeros({}, DType::kInt64, starts_.device());
    for (const Index axis : addressed) {
      corners = corners * shape_[axis] + start_along(axis, sizes[axis]);
      offsets = offsets * shape_[axis];
      if (contains(spanned_, axis)) {
        offsets = expand_dims(offsets, -1) + all_positions(sizes[axis], starts_.device());
      }
    }
    layout.positions =
        reshape(corners, joined(start_shape_, Shape::filled(offsets.ndim(), 1))) + offsets;
    return layout;
  }

  std::string_view op_;
  Shape shape_;    // Of the operand.
  Tensor starts_;  // [start_shape_..., indexed_.size()]
  Shape start_shape_;
  Axes indexed_;
  Axes batch_;
  Axes start_batch_;  // The axes of `start_shape_` that go with `batch_`.
  Axes spanned_;      // The operand's axes that have an axis in a window,
  Axes window_;       // and where those are in the result or the updates.
};

// The description under which `indices` [..., k] name positions in the first k axes of `x`.
WindowAxes leading_axes(std::string_view op, const Tensor& x, const Tensor& indices) {
  if (indices.ndim() == 0 || indices.shape(-1) > x.ndim()) {
    throw ShapeError(message(op, ": got indices ", indices.shape(), " for shape ", x.shape(),
                             "; expected [..., k] with k at most ", x.ndim()));
  }
  const Index k = indices.shape(-1);
  const Index first = indices.ndim() - 1;
  return {.window = axis_range(first, first + x.ndim() - k),
          .collapsed = axis_range(0, k),
          .indexed = axis_range(0, k)};
}

Windows one_window(std::string_view op, const Tensor& x, const Tensor& starts) {
  if (starts.shape() != Shape{x.ndim()}) {
    throw ShapeError(message(op, ": got starts of shape ", starts.shape(), " for shape ", x.shape(),
                             "; expected [", x.ndim(), "]"));
  }
  return {op, x, starts, {.window = axis_range(0, x.ndim()), .indexed = axis_range(0, x.ndim())}};
}

}  // namespace

Tensor gather(const Tensor& x, const Tensor& indices, const WindowAxes& axes, const Shape& sizes) {
  return Windows("gather", x, indices, axes).read(x, sizes);
}

Tensor gather(const Tensor& x, const Tensor& indices) {
  const WindowAxes axes = leading_axes("gather", x, indices);
  Shape sizes = x.shape();
  for (const Index axis : axes.collapsed) sizes[axis] = 1;
  return gather(x, indices, axes, sizes);
}

Tensor scatter(const Tensor& x, const Tensor& indices, const Tensor& updates,
               const WindowAxes& axes) {
  dtype_within("scatter", kNumbers, x.dtype());
  return Windows("scatter", x, indices, axes).write(x, updates, add_at);
}

Tensor scatter(const Tensor& x, const Tensor& indices, const Tensor& updates) {
  const WindowAxes axes = leading_axes("scatter", x, indices);
  const Shape expected = joined(sizes_between(indices.shape(), 0, indices.ndim() - 1),
                                sizes_between(x.shape(), indices.shape(-1), x.ndim()));
  if (updates.shape() != expected) {
    throw ShapeError(message("scatter: got updates ", updates.shape(), " for shape ", x.shape(),
                             " and indices ", indices.shape(), "; expected ", expected));
  }
  return scatter(x, indices, updates, axes);
}

Tensor dynamic_slice(const Tensor& x, const Tensor& starts, const Shape& sizes) {
  return one_window("dynamic_slice", x, starts).read(x, sizes);
}

Tensor dynamic_update_slice(const Tensor& x, const Tensor& update, const Tensor& starts) {
  return one_window("dynamic_update_slice", x, starts).write(x, update, set_at);
}

}  // namespace nybble
