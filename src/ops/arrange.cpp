#include "nybble/ops/arrange.h"

#include <utility>

#include "backends/backend.h"
#include "nybble/ops/creation.h"
#include "nybble/ops/logic.h"
#include "nybble/ops/math.h"
#include "ops/axes.h"
#include "ops/elementwise.h"
#include "ops/positions.h"
#include "ops/slices.h"
#include "tensor/recording.h"

namespace nybble {
namespace {

// Holds any sum or product of a few sizes.
using Wide = __int128;

Index checked_size(std::string_view op, Index axis, Wide size) {
  if (size < 0 || size > INT64_MAX) {
    throw ShapeError(message(op, ": axis ", axis, " of the result would have size ",
                             static_cast<double>(size), "; expected 0 to 2^58"));
  }
  return static_cast<Index>(size);
}

void check_count(std::string_view op, Index count) {
  if (count < 0) throw ShapeError(message(op, ": got a count of ", count, "; expected 0 or more"));
}

std::vector<Tensor> split_back(const Call& c, Tensors cotangents) {
  const Index axis = c.params<primitive::Concatenate>().axis;
  std::vector<Tensor> gradients(c.input_count());
  Index start = 0;
  for (std::size_t i = 0; i < gradients.size(); ++i) {
    const Index limit = start + c.shape(i)[axis];
    if (c.needs(i)) gradients[i] = slice(cotangents[0], axis, start, limit);
    start = limit;
  }
  return gradients;
}

const Op kConcatenate{.name = "concatenate", .joint = {kNothing, split_back}};

Tensor join(std::string_view op, std::vector<Tensor> parts, Index axis) {
  Shape shape = parts[0].shape();
  axis = normalize_axis(op, axis, shape.size());
  DType dtype = parts[0].dtype();
  Wide total = 0;
  for (const Tensor& part : parts) {
    if (part.ndim() == shape.size()) shape[axis] = part.shape(axis);
    if (part.shape() != shape) {
      throw ShapeError(message(op, ": got shapes ", parts[0].shape(), " and ", part.shape(),
                               "; expected them to differ along axis ", axis, " alone"));
    }
    total += shape[axis];
    dtype = promote_types(dtype, part.dtype());
  }
  shape[axis] = checked_size(op, axis, total);
  check_shape(op, shape);
  for (Tensor& part : parts) part = part.cast(dtype);
  return dispatch(kConcatenate, primitive::Concatenate{axis}, parts, {shape, dtype});
}

// What padding does to one axis.
struct PaddedAxis {
  PaddedAxis(Index axis, Index count, const Padding& padding) {
    if (padding.interior < 0) {
      throw ShapeError(message("pad: got an interior of ", padding.interior, " for axis ", axis,
                               "; expected 0 or more"));
    }
    const Wide low = padding.low;
    const Wide step = Wide{padding.interior} + 1;
    size =
        checked_size("pad", axis, low + padding.high + (count == 0 ? 0 : (count - 1) * step + 1));
    // Element i goes to low + i * step. This counts those that land before `place`.
    const auto landing_before = [&](Wide place) {
      return static_cast<Index>(std::clamp<Wide>((place - low + step - 1) / step, 0, count));
    };
    first = landing_before(0);
    last = landing_before(size);
    at = {axis, first < last ? static_cast<Index>(low + first * step) : 0,
          last - first > 1 ? static_cast<Index>(step) : 1};
  }

  Index size;
  Index first;  // The elements from `first` up to `last` are not cropped,
  Index last;
  primitive::Slice at{};  // and go here.
};

Tensor pad_with_zeros(Tensor x, const std::vector<PaddedAxis>& axes) {
  for (const PaddedAxis& axis : axes) x = slice(x, axis.at.axis, axis.first, axis.last);
  const Shape cropped = x.shape();
  Shape shape = cropped;
  for (const PaddedAxis& axis : axes) {
    if (std::exchange(shape[axis.at.axis], axis.size) != axis.size) x = unslice(x, axis.at, shape);
  }
  return shape == cropped ? x.dequantize().copy() : x;
}

}  // namespace

Tensor concatenate(const std::vector<Tensor>& tensors, Index axis) {
  if (tensors.empty()) throw ShapeError("concatenate: got no tensors; expected at least one");
  return join("concatenate", tensors, axis);
}

Tensor stack(const std::vector<Tensor>& tensors, Index axis) {
  if (tensors.empty()) throw ShapeError("stack: got no tensors; expected at least one");
  axis = normalize_axis("stack", axis, tensors[0].ndim() + 1);
  std::vector<Tensor> parts = tensors;
  for (Tensor& part : parts) {
    if (part.shape() != tensors[0].shape()) {
      throw ShapeError(message("stack: got shapes ", tensors[0].shape(), " and ", part.shape(),
                               "; expected all to be equal"));
    }
    part = expand_dims(part, axis);
  }
  return join("stack", std::move(parts), axis);
}

// Puts an axis of stride 0 before each axis, and merges the two in a copy.
Tensor tile(const Tensor& x, const Shape& counts) {
  const Index extra = counts.size() - x.ndim();
  const Shape times = joined(Shape::filled(-extra, 1), counts);
  Shape shape = joined(Shape::filled(extra, 1), x.shape());
  Shape before;
  Shape after;
  const auto add_axis = [&](Index from, Index to) {
    if (to == 1) return;  // Leaving these out keeps the rank within its limit.
    before.push_back(from);
    after.push_back(to);
  };
  for (Index axis = 0; axis < shape.size(); ++axis) {
    const Index size = shape[axis];
    check_count("tile", times[axis]);
    shape[axis] = checked_size("tile", axis, Wide{size} * times[axis]);
    if (size > 0) add_axis(1, times[axis]);
    add_axis(size, size);
  }
  check_shape("tile", shape);
  return as_result(reshape(broadcast_to(reshape(x.dequantize(), before), after).copy(), shape));
}

Tensor repeat(const Tensor& x, Index count, std::optional<Index> axis) {
  check_count("repeat", count);
  Shape shape = axis ? x.shape() : Shape{x.size()};
  const Index at = normalize_axis("repeat", axis.value_or(0), shape.size());
  shape[at] = checked_size("repeat", at, Wide{shape[at]} * count);
  check_shape("repeat", shape);
  if (x.size() == 0) return reshape(x.dequantize(), shape).copy();
  const Tensor positions = floor_divide(all_positions(shape[at], x.device()), count);
  return gather_at(x, positions, {at, axis ? 1 : x.ndim()});
}

Tensor repeat(const Tensor& x, const Tensor& counts, std::optional<Index> axis) {
  require_integer("repeat", "counts", counts.dtype());
  admit("repeat", std::array{x, counts});
  const Index at = axis ? normalize_axis("repeat", *axis, x.ndim()) : 0;
  const Index size = axis ? x.shape(at) : x.size();
  if (!broadcasts_to(counts.shape(), {size})) {
    throw ShapeError(message("repeat: got counts ", counts.shape(), "; expected [", size, "]"));
  }
  if (counts.size() == 1) return repeat(x, counts.item<Index>(), axis);

  const std::vector<Index> each = counts.to_vector<Index>();
  Wide total = 0;
  for (const Index count : each) {
    check_count("repeat", count);
    total += count;
  }
  Array positions =
      allocate_array("repeat", {{checked_size("repeat", at, total)}, DType::kInt64}, cpu_backend());
  auto* next = positions.data<Index>();
  for (Index i = 0; i < size; ++i) next = std::fill_n(next, each[i], i);
  return gather_at(x, wrap(std::move(positions)).to(x.device()), {at, axis ? 1 : x.ndim()});
}

Tensor roll(const Tensor& x, Index shift, const AxisSet& axis) {
  if (const auto& axes = axis.axes()) return roll(x, Shape::filled(axes->size(), shift), *axes);
  return as_result(reshape(roll(flatten(x), Shape{shift}, Axes{0}), x.shape()));
}

Tensor roll(const Tensor& x, const Shape& shifts, const Axes& axes) {
  if (shifts.size() != axes.size()) {
    throw ShapeError(
        message("roll: got shifts ", shifts, " for axes ", axes, "; expected one for each"));
  }
  Tensor result = x.dequantize();
  for (Index i = 0; i < axes.size(); ++i) {
    const Index axis = normalize_axis("roll", axes[i], x.ndim());
    const Index size = x.shape(axis);
    const Index cut = size == 0 ? 0 : (size - shifts[i] % size) % size;
    result = concatenate({slice(result, axis, cut, size), slice(result, axis, 0, cut)}, axis);
  }
  return axes.empty() ? result.copy() : result;
}

Tensor pad(const Tensor& x, const std::vector<Padding>& paddings,
           const std::optional<Operand>& value) {
  if (std::ssize(paddings) != x.ndim()) {
    throw ShapeError(message("pad: got ", paddings.size(), " paddings for shape ", x.shape(),
                             "; expected one for each axis"));
  }
  std::vector<PaddedAxis> axes;
  Shape shape;
  for (Index axis = 0; axis < x.ndim(); ++axis) {
    shape.push_back(axes.emplace_back(axis, x.shape(axis), paddings[axis]).size);
  }
  check_shape("pad", shape);
  if (!value) return pad_with_zeros(x, axes);

  const Tensor fill = as_tensor("pad", *value, x.dtype(), x.device());
  if (fill.ndim() != 0) {
    throw ShapeError(message("pad: got a value of shape ", fill.shape(), "; expected a scalar"));
  }
  const Tensor everywhere = broadcast_to(ones({}, DType::kBool, x.device()), x.shape());
  return where(pad_with_zeros(everywhere, axes), pad_with_zeros(x, axes), fill);
}

}  // namespace nybble
