#include "nybble/ops/sort.h"

#include "nybble/autodiff.h"
#include "nybble/ops/indexing.h"
#include "ops/axes.h"
#include "ops/elementwise.h"

namespace nybble {
namespace {

using primitive::BinaryOp;

// These give integers. Sorted values are gathered by them, which is what gives their derivative.
const Op kArgmax{.name = "argmax"};
const Op kArgmin{.name = "argmin"};
const Op kArgsort{.name = "argsort"};

Tensor comparable(std::string_view op, const Tensor& x) {
  return x.cast(widened(dtype_within(op, kOrdered, x.dtype())));
}

Tensor find_extreme(const Op& op, BinaryOp kernel, const Tensor& x, std::optional<Index> axis,
                    bool keepdims) {
  const NoGrad unrecorded;
  const Tensor lines = around_axis(op.name, comparable(op.name, x), axis);
  if (lines.shape(1) == 0) {
    throw ShapeError(message(op.name, ": got an empty axis of shape ", x.shape(),
                             "; expected at least one value"));
  }
  Shape shape;
  for (Index each = 0; each < x.ndim(); ++each) {
    const bool reduced = !axis || each == normalize_axis(op.name, *axis, x.ndim());
    if (!reduced || keepdims) shape.push_back(reduced ? 1 : x.shape(each));
  }
  return reshape(dispatch(op, primitive::ArgReduce{kernel}, {lines},
                          {{lines.shape(0), lines.shape(2)}, DType::kInt64}),
                 shape);
}

// The first `count` indices of a sort, or by default all.
Tensor sorted_indices(std::string_view op, const Tensor& x, Index axis, bool descending,
                      std::optional<Index> count = {}) {
  const NoGrad unrecorded;
  axis = normalize_axis(op, axis, x.ndim());
  const Tensor lines = dense(moveaxis(comparable(op, x), axis, -1));
  Shape shape = lines.shape();
  if (count && (*count < 0 || *count > shape.back())) {
    throw ShapeError(message(op, ": got k = ", *count, " for axis ", axis, " of ", x.shape(),
                             "; expected 0 to ", shape.back()));
  }
  shape.back() = count.value_or(shape.back());
  const Tensor indices =
      dispatch(kArgsort, primitive::ArgSort{descending}, {lines}, {shape, DType::kInt64});
  return dense(moveaxis(indices, -1, axis));
}

}  // namespace

Tensor argmax(const Tensor& x, std::optional<Index> axis, bool keepdims) {
  return find_extreme(kArgmax, BinaryOp::kMaximum, x, axis, keepdims);
}

Tensor argmin(const Tensor& x, std::optional<Index> axis, bool keepdims) {
  return find_extreme(kArgmin, BinaryOp::kMinimum, x, axis, keepdims);
}

Tensor argsort(const Tensor& x, Index axis, bool descending) {
  return sorted_indices("argsort", x, axis, descending);
}

Tensor sort(const Tensor& x, Index axis, bool descending) {
  return take_along_axis(x, sorted_indices("sort", x, axis, descending), axis);
}

TopK topk(const Tensor& x, Index k, Index axis, bool largest) {
  const Tensor indices = sorted_indices("topk", x, axis, largest, k);
  return {take_along_axis(x, indices, axis), indices};
}

}  // namespace nybble
