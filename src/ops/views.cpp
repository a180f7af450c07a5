#include <algorithm>
#include <numeric>

#include "nybble/ops/creation.h"
#include "nybble/ops/shape.h"
#include "ops/axes.h"
#include "ops/copy.h"
#include "ops/parts.h"
#include "ops/quantized_views.h"
#include "ops/slices.h"

namespace nybble {
namespace {

Tensor transpose_back(const Call& c, const Tensor& t) {
  return transpose(t, inverse_order(c.params<primitive::Transpose>().order));
}

Tensor slice_again(const Call& c, const Tensor& t) {
  const auto& at = c.params<primitive::Slice>();
  return slice_of_size(t, at, c.shape(0)[at.axis]);
}

const Op kUnslice{.name = "unslice", .rules = {{{kNothing, slice_again}}}};

const Op kReshape{
    .name = "reshape",
    .rules = {{{kNothing, [](const Call& c, const Tensor& t) { return reshape(t, c.shape(0)); }}}}};
const Op kTranspose{.name = "transpose", .rules = {{{kNothing, transpose_back}}}};
const Op kSlice{.name = "slice", .rules = {{{kNothing, [](const Call& c, const Tensor& t) {
                                               return unslice(t, c.params<primitive::Slice>(),
                                                              c.shape(0));
                                             }}}}};
const Op kBroadcast{.name = "broadcast_to", .rules = {kPassThrough}};

Shape infer_shape(const Tensor& x, Shape shape) {
  const Shape given = shape;
  auto* unknown = std::ranges::find(shape, -1);
  if (unknown != shape.end()) *unknown = 1;
  check_shape("reshape", shape);
  const Index known = element_count(shape);
  if (unknown != shape.end() && known > 0) *unknown = x.size() / known;
  if (element_count(shape) != x.size() || (unknown != shape.end() && known == 0)) {
    throw ShapeError(message("reshape: cannot arrange the ", x.size(), " elements of ", x.shape(),
                             " as ", given));
  }
  return shape;
}

}  // namespace

Tensor plain(const Tensor& x) {
  if (array_of(x).is_plain()) return x;
  Tensor values = x.dequantize();
  array_of(values).buffer->read_only = true;
  return values;
}

Tensor reshape(const Tensor& x, const Shape& shape) {
  Shape target = infer_shape(x, shape);
  if (std::optional<Array> view = quantized_reshape(x, target)) {
    return dispatch_view(kReshape, primitive::Reshape{}, x, std::move(*view));
  }
  const Tensor source = plain(x);
  std::optional<Strides> strides = reshaped_strides(source.shape(), source.strides(), target);
  if (!strides) return reshape(contiguous(source), target);
  Array view = array_of(source);
  view.shape = std::move(target);
  view.strides = std::move(*strides);
  return dispatch_view(kReshape, primitive::Reshape{}, source, std::move(view));
}

Tensor transpose(const Tensor& x, const std::optional<Axes>& order) {
  Axes axes = Axes::filled(x.ndim(), 0);
  std::iota(std::reverse_iterator(axes.end()), std::reverse_iterator(axes.begin()), 0);
  if (order) axes = normalize_axes("transpose", *order, x.ndim());
  if (axes.size() != x.ndim()) {
    throw ShapeError(message("transpose: got axes ", axes, " for shape ", x.shape(),
                             "; expected each axis once"));
  }
  if (std::optional<Array> view = quantized_transpose(x, axes)) {
    return dispatch_view(kTranspose, primitive::Transpose{axes}, x, std::move(*view));
  }
  const Tensor source = plain(x);
  Array view = array_of(source);
  for (Index i = 0; i < axes.size(); ++i) {
    view.shape[i] = source.shape()[axes[i]];
    view.strides[i] = source.strides()[axes[i]];
  }
  return dispatch_view(kTranspose, primitive::Transpose{axes}, source, std::move(view));
}

Tensor swapaxes(const Tensor& x, Index first, Index second) {
  Axes order = axis_range(0, x.ndim());
  std::swap(order[normalize_axis("swapaxes", first, x.ndim())],
            order[normalize_axis("swapaxes", second, x.ndim())]);
  return transpose(x, order);
}

Tensor slice(const Tensor& x, Index axis, Index start, Index limit, Index step) {
  axis = normalize_axis("slice", axis, x.ndim());
  if (start < 0 || start > limit || limit > x.shape(axis) || step <= 0) {
    throw IndexError(message("slice: got ", start, ":", limit, ":", step, " on axis ", axis, " of ",
                             x.shape(), "; expected 0 <= start <= limit <= size and step > 0"));
  }
  return clamped_slice(x, axis, {start, limit, step});
}

Tensor clamped_slice(const Tensor& x, Index axis, const Slice& range) {
  const Index size = x.shape(axis);
  // A backward slice runs from size - 1 and stops at -1.
  const Index shift = range.step > 0 ? 0 : -1;
  const auto place = [&](Index end) {
    return std::clamp(end < 0 ? end + size : end, shift, size + shift);
  };
  const Index start = place(range.start.value_or(range.step > 0 ? 0 : INT64_MAX));
  const Index stop = place(range.stop.value_or(range.step > 0 ? INT64_MAX : INT64_MIN));
  if (range.step > 0 ? start >= stop : start <= stop) return slice_of_size(x, {axis, 0, 1}, 0);
  const Index count = (stop - start - (range.step > 0 ? 1 : -1)) / range.step + 1;
  return slice_of_size(x, {axis, start, count > 1 ? range.step : 1}, count);
}

Tensor slice_of_size(const Tensor& x, const primitive::Slice& at, Index size) {
  if (std::optional<Array> view = quantized_slice(x, at, size)) {
    return dispatch_view(kSlice, at, x, std::move(*view));
  }
  const Tensor source = plain(x);
  Array view = array_of(source);
  view.shape[at.axis] = size;
  if (view.size() > 0) view.offset += at.start * view.strides[at.axis] * itemsize(view.dtype);
  view.strides[at.axis] *= at.step;
  return dispatch_view(kSlice, at, source, std::move(view));
}

Tensor sliceable(const Tensor& x, Index axis, const Shape& cuts) {
  const Index size = x.shape(axis);
  const bool stays = std::ranges::all_of(cuts, [&](Index cut) {
    return is_block_boundary(x, axis, std::clamp<Index>(cut < 0 ? cut + size : cut, 0, size));
  });
  if (!stays) return plain(x);
  if (!x.is_packed()) return x;
  const Tensor rows = assemble("split", encoding_of("split", x), x.shape(), x.dtype(), parts_of(x));
  return dispatch_view(kReshape, primitive::Reshape{}, x, array_of(rows));
}

Tensor unslice(const Tensor& part, const primitive::Slice& at, const Shape& shape) {
  return dispatch_composite(kUnslice, at, {part}, [&] {
    Tensor whole = zeros(shape, part.dtype(), part.device());
    copy_into(slice_of_size(whole, at, part.shape(at.axis)), part);
    return whole;
  });
}

Tensor broadcast_to(const Tensor& x, const Shape& shape) {
  check_shape("broadcast_to", shape);
  if (!broadcasts_to(x.shape(), shape)) {
    throw ShapeError(message("broadcast_to: cannot repeat ", x.shape(), " over ", shape,
                             "; from the last axis, each size must be equal or 1"));
  }
  if (x.shape() == shape) return x;
  const Tensor source = plain(x);
  Array view = array_of(source);
  view.strides = broadcast_strides(view.shape, view.strides, shape);
  view.shape = shape;
  return dispatch_view(kBroadcast, primitive::Broadcast{}, source, std::move(view));
}

}  // namespace nybble
