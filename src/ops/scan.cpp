#include "nybble/ops/scan.h"

#include "nybble/ops/arrange.h"
#include "nybble/ops/math.h"
#include "ops/axes.h"

namespace nybble {
namespace {

using primitive::BinaryOp;

// The ops below run along axis 1 of [A, N, B].

Tensor sum_from_the_end(const Call& /*c*/, const Tensor& t) {
  return flip(cumsum(flip(t, 1), 1), 1);
}

// Each round doubles the run of factors that an element covers. It only multiplies, so its
// derivatives are right at zeros, to every order.
Tensor doubling_products(const Primitive& /*params*/, Tensors inputs) {
  Tensor x = inputs[0];
  const Index n = x.shape(1);
  for (Index run = 1; run < n; run *= 2) {
    x = concatenate({slice(x, 1, 0, run), slice(x, 1, run, n) * slice(x, 1, 0, n - run)}, 1);
  }
  return n > 1 ? x : x.copy();
}

const Op kCumsum{.name = "cumsum", .rules = {{{kNothing, sum_from_the_end}}}};
const Op kCumprod{.name = "cumprod", .decomposition = doubling_products};

Tensor scan(const Op& op, BinaryOp kernel, const Tensor& x, std::optional<Index> axis) {
  const DType dtype = is_differentiable(x.dtype()) ? x.dtype() : DType::kInt64;
  const Tensor lines = around_axis(op.name, x.cast(widened(dtype)), axis);
  const Tensor result =
      dispatch(op, primitive::Scan{kernel}, {lines}, {lines.shape(), lines.dtype()});
  return as_result(reshape(result.cast(dtype), axis ? x.shape() : Shape{x.size()}));
}

}  // namespace

Tensor cumsum(const Tensor& x, std::optional<Index> axis) {
  return scan(kCumsum, BinaryOp::kAdd, x, axis);
}

Tensor cumprod(const Tensor& x, std::optional<Index> axis) {
  return scan(kCumprod, BinaryOp::kMultiply, x, axis);
}

}  // namespace nybble
