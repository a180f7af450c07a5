#include "nybble/ops/reduce.h"

#include <algorithm>

#include "nybble/ops/creation.h"
#include "nybble/ops/logic.h"
#include "nybble/ops/math.h"
#include "ops/axes.h"
#include "ops/elementwise.h"

namespace nybble {
namespace {

using primitive::BinaryOp;

// The ops below take [A, N, B] to [A, B].

Tensor spread(const Tensor& y) { return reshape(y, {y.shape(0), 1, y.shape(1)}); }

Tensor extreme_gradient(const Call& c, const Tensor& t) {
  const Tensor x = c.input(0);
  const Tensor chosen = (x == spread(c.output())) | isnan(x);
  return where(chosen, spread(t / sum(chosen, 1)), 0);
}

// Dividing the product by each factor would fail at zeros. A tree of products is right there, to
// every order.
Tensor product_tree(const Primitive& /*params*/, Tensors inputs) {
  Tensor x = inputs[0];
  Tensor unpaired = ones({}, x.dtype(), x.device());
  for (Index n = x.shape(1); n > 1; n /= 2) {
    if (n % 2 == 1) unpaired = unpaired * slice(x, 1, n - 1, n);
    x = slice(x, 1, 0, n / 2) * slice(x, 1, n / 2, n / 2 * 2);
  }
  return reshape(x * unpaired, {x.shape(0), x.shape(2)});
}

const Op kSum{.name = "sum", .rules = {{{kNothing, [](const Call& c, const Tensor& t) {
                                           return broadcast_to(spread(t), c.shape(0));
                                         }}}}};
const Op kProd{.name = "prod", .decomposition = product_tree};
const Op kMax{.name = "max", .rules = {{{kFirst | kOutputs, extreme_gradient}}}};
const Op kMin{.name = "min", .rules = {{{kFirst | kOutputs, extreme_gradient}}}};

// A reduction's axes, and the shapes that follow from them.
struct Plan {
  Plan(std::string_view op, const Shape& shape, const AxisSet& set, bool keepdims) {
    if (set.axes()) {
      axes = normalize_axes(op, *set.axes(), shape.size());
      std::ranges::sort(axes);
    }
    for (Index axis = 0; axis < shape.size(); ++axis) {
      if (!set.axes()) axes.push_back(axis);
      const bool reduced = std::ranges::binary_search(axes, axis);
      if (reduced) {
        count *= shape[axis];
      } else {
        kept.push_back(axis);
      }
      if (!reduced || keepdims) result.push_back(reduced ? 1 : shape[axis]);
    }
  }

  // `x` as a contiguous [A, count, B], without a copy where its reduced axes are neighbours.
  Tensor arrange(const Tensor& x) const {
    if (axes.empty() || axes.back() - axes[0] + 1 == axes.size()) {
      const Index first = axes.empty() ? 0 : axes[0];
      return around_axes(x, first, first + axes.size());
    }
    return reshape(dense(transpose(x, joined(kept, axes))), {element_count(result), count, 1});
  }

  Axes axes;
  Axes kept;
  Index count = 1;
  Shape result;
};

// Reduces `x`, in its own dtype.
Tensor reduce(const Op& op, BinaryOp kernel, const Tensor& x, const AxisSet& axis, bool keepdims) {
  const Plan plan(op.name, x.shape(), axis, keepdims);
  const Tensor rows = plan.arrange(x.cast(widened(x.dtype())));
  const TensorSpec spec{{rows.shape(0), rows.shape(2)}, rows.dtype()};
  if (plan.count == 0 && kernel != BinaryOp::kAdd && kernel != BinaryOp::kMultiply) {
    throw ShapeError(message(op.name, ": axes ", plan.axes, " of shape ", x.shape(),
                             " are empty; expected at least one value"));
  }
  const auto identity = [&] {
    return full(spec.shape, kernel == BinaryOp::kMultiply, spec.dtype, x.device());
  };
  const primitive::Reduce params{kernel};
  const Tensor folded = plan.count > 0 ? dispatch(op, params, {rows}, spec)
                                       : dispatch_composite(kSum, params, {rows}, identity);
  return as_result(reshape(folded, plan.result)).cast(x.dtype());
}

Tensor summable(const Tensor& x) {
  return is_differentiable(x.dtype()) ? x : x.cast(DType::kInt64);
}

// `x` in the precision that a statistic of it is computed in.
Tensor precise(const Tensor& x) {
  return x.cast(is_differentiable(x.dtype()) ? widened(x.dtype()) : widest_float(x.device()));
}

double count_of(std::string_view op, const Tensor& x, const AxisSet& axis) {
  return static_cast<double>(Plan(op, x.shape(), axis, false).count);
}

Tensor precise_variance(const Tensor& x, const AxisSet& axis, bool keepdims, double ddof) {
  const double freedom = std::max(count_of("var", x, axis) - ddof, 0.0);
  const Tensor values = precise(x);
  const Tensor deviations = values - mean(values, axis, true);
  return sum(real(deviations * conj(deviations)), axis, keepdims) / freedom;
}

}  // namespace

Tensor sum(const Tensor& x, const AxisSet& axis, bool keepdims) {
  return reduce(kSum, BinaryOp::kAdd, summable(x), axis, keepdims);
}
Tensor prod(const Tensor& x, const AxisSet& axis, bool keepdims) {
  return reduce(kProd, BinaryOp::kMultiply, summable(x), axis, keepdims);
}

Tensor max(const Tensor& x, const AxisSet& axis, bool keepdims) {
  dtype_within("max", kOrdered, x.dtype());
  return reduce(kMax, BinaryOp::kMaximum, x, axis, keepdims);
}

Tensor min(const Tensor& x, const AxisSet& axis, bool keepdims) {
  dtype_within("min", kOrdered, x.dtype());
  return reduce(kMin, BinaryOp::kMinimum, x, axis, keepdims);
}

// Among bools, multiplying is "and" and adding is "or".
Tensor all(const Tensor& x, const AxisSet& axis, bool keepdims) {
  count_of("all", x, axis);
  return reduce(kProd, BinaryOp::kMultiply, x.cast(DType::kBool), axis, keepdims);
}

Tensor any(const Tensor& x, const AxisSet& axis, bool keepdims) {
  count_of("any", x, axis);
  return reduce(kSum, BinaryOp::kAdd, x.cast(DType::kBool), axis, keepdims);
}

Tensor mean(const Tensor& x, const AxisSet& axis, bool keepdims) {
  const double count = count_of("mean", x, axis);
  return (sum(precise(x), axis, keepdims) / count).cast(dtype_within("mean", kFloats, x.dtype()));
}

Tensor var(const Tensor& x, const AxisSet& axis, bool keepdims, double ddof) {
  return precise_variance(x, axis, keepdims, ddof)
      .cast(real_dtype(dtype_within("var", kFloats, x.dtype())));
}

Tensor stddev(const Tensor& x, const AxisSet& axis, bool keepdims, double ddof) {
  const Tensor variance = precise_variance(x, axis, keepdims, ddof);
  // At zero the root's slope is infinite. The gradient there is zero, as that of abs is.
  const Tensor is_zero = variance == 0;
  return where(is_zero, 0, sqrt(where(is_zero, 1, variance)))
      .cast(real_dtype(dtype_within("std", kFloats, x.dtype())));
}

Tensor logsumexp(const Tensor& x, const AxisSet& axis, bool keepdims) {
  const DType dtype = dtype_within("logsumexp", kRealFloats, x.dtype());
  const Plan plan("logsumexp", x.shape(), axis, keepdims);
  const Tensor values = precise(x);
  if (plan.count == 0) return log(sum(values, axis, keepdims)).cast(dtype);
  // The shift cancels, so no gradient needs to pass through it.
  const Tensor peak = max(values.detach(), axis, true);
  const Tensor shift = where(isfinite(peak), peak, 0);
  return (log(sum(exp(values - shift), axis, keepdims)) + reshape(shift, plan.result)).cast(dtype);
}

}  // namespace nybble
