#include "nybble/ops/creation.h"

#include <cmath>

#include "backends/backend.h"
#include "nybble/autodiff.h"
#include "nybble/ops/logic.h"
#include "ops/elementwise.h"

namespace nybble {
namespace {

template <class T, class ValueAt>
Tensor sequence(std::string_view op, Index count, const ValueAt& value_at) {
  Array array = allocate_array(op, {{count}, dtype_of<T>()}, cpu_backend());
  for (Index i = 0; i < count; ++i) array.data<T>()[i] = value_at(i);
  return wrap(std::move(array));
}

Index count_steps(double count) {
  if (!(count < 0x1p58)) throw ShapeError(message("arange: ", count, " values are too many"));
  return count > 0 ? static_cast<Index>(count) : 0;
}

Tensor integer_range(Index start, Index stop, Index step, DType dtype) {
  // Unsigned, so that no difference overflows.
  const auto first = static_cast<std::uint64_t>(start);
  const auto stride = static_cast<std::uint64_t>(step);
  const std::uint64_t span = step > 0 ? stop - first : first - stop;
  const bool is_empty = step > 0 ? start >= stop : start <= stop;
  const std::uint64_t steps = is_empty ? 0 : (span - 1) / (step > 0 ? stride : 0 - stride) + 1;
  const Index count = count_steps(static_cast<double>(steps));
  const auto value_at = [=](Index i) { return static_cast<Index>(first + i * stride); };
  if (count > 0 && (!holds(dtype, start) || !holds(dtype, value_at(count - 1)))) {
    throw ValueError(message("arange: ", start, " to ", stop, " does not fit ", dtype));
  }
  return sequence<Index>("arange", count, value_at);
}

}  // namespace

Tensor full(const Shape& shape, Scalar value, std::optional<DType> dtype, Device device) {
  check_shape("full", shape);
  const NoGrad constant;
  return broadcast_to(as_tensor("full", value, dtype.value_or(value.dtype()), device), shape)
      .copy();
}

Tensor zeros(const Shape& shape, DType dtype, Device device) {
  return full(shape, 0, dtype, device);
}
Tensor ones(const Shape& shape, DType dtype, Device device) {
  return full(shape, 1, dtype, device);
}

Tensor full_like(const Tensor& x, Scalar value) {
  return full(x.shape(), value, x.dtype(), x.device());
}
Tensor zeros_like(const Tensor& x) { return full_like(x, 0); }
Tensor ones_like(const Tensor& x) { return full_like(x, 1); }

Tensor arange(Scalar start, Scalar stop, Scalar step, std::optional<DType> dtype, Device device) {
  const NoGrad constant;
  const DType common = promote_types(promote_types(start.dtype(), stop.dtype()),
                                     promote_types(step.dtype(), DType::kInt64));
  const DType target = dtype.value_or(dtype_within("arange", kRealNumbers, common));
  const auto as = []<class T>(const Scalar& value, T /*type*/) {
    return as_tensor("arange", value, dtype_of<T>(), {}).template item<T>();
  };

  const double first = as(start, 0.0);
  const double stride = as(step, 0.0);
  const double span = as(stop, 0.0) - first;
  if (stride == 0 || !std::isfinite(stride) || !std::isfinite(span)) {
    throw ValueError(message("arange: got a step of ", stride, " over ", span,
                             "; both must be finite, and the step not zero"));
  }
  const Tensor values =
      is_integer(common)
          ? integer_range(as(start, Index{}), as(stop, Index{}), as(step, Index{}), target)
          : sequence<double>("arange", count_steps(std::ceil(span / stride)),
                             [=](Index i) { return first + static_cast<double>(i) * stride; });
  return values.cast(target).to(device);
}

Tensor arange(Scalar stop) { return arange(0, stop); }

Tensor linspace(double start, double stop, Index count, DType dtype, Device device) {
  const NoGrad constant;
  const double step = (stop - start) / static_cast<double>(std::max<Index>(count, 2) - 1);
  const auto value_at = [=](Index i) {
    return i > 0 && i == count - 1 ? stop : start + static_cast<double>(i) * step;
  };
  return sequence<double>("linspace", count, value_at).cast(dtype).to(device);
}

Tensor eye(Index rows, std::optional<Index> columns, Index offset, DType dtype, Device device) {
  const Shape shape = {rows, columns.value_or(rows)};
  check_shape("eye", shape);
  if (offset >= shape[1] || offset <= -rows || element_count(shape) == 0)
    return zeros(shape, dtype, device);
  const Tensor diagonal = reshape(arange(offset, offset + rows, 1, {}, device), {rows, 1});
  return (diagonal == arange(0, shape[1], 1, {}, device)).cast(dtype);
}

}  // namespace nybble
