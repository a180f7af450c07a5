// The ops that rescale each row by a statistic of it.

#include <cmath>
#include <numeric>

#include "nybble/ops/layers.h"
#include "ops/checks.h"

namespace nybble {
namespace {

const Op kRmsNorm{.name = "rms_norm"};
const Op kLayerNorm{.name = "layer_norm"};
const Op kSoftmax{.name = "softmax"};

void check_gain(const Op& op, const Tensor& x, std::string_view name,
                const std::optional<Tensor>& gain) {
  if (!gain) return;
  if (gain->shape() != Shape{x.shape().back()}) {
    throw ShapeError(message(op.name, ": got x ", x.shape(), " and ", name, " ", gain->shape(),
                             "; expected [..., n] and [n]"));
  }
  require_floating(op.name, name, gain->dtype());
}

Tensor norm(const Op& op, const Tensor& x, const std::optional<Tensor>& weight,
            const std::optional<Tensor>& bias, double eps) {
  if (x.ndim() == 0) throw ShapeError(message(op.name, ": got a scalar; expected [..., n]"));
  require_floating(op.name, "x", x.dtype());
  check_gain(op, x, "weight", weight);
  check_gain(op, x, "bias", bias);
  if (std::isnan(eps) || eps < 0)
    throw ValueError(message(op.name, ": eps is ", eps, "; expected 0 or more"));
  const DType dtype = DType::kFloat32;
  const primitive::Norm params{.eps = static_cast<float>(eps), .centered = &op == &kLayerNorm};
  return dispatch(op, params, {dense(x, dtype), dense(weight, dtype), dense(bias, dtype)},
                  {x.shape(), dtype})
      .cast(x.dtype());
}

}  // namespace

Tensor rms_norm(const Tensor& x, const std::optional<Tensor>& weight, double eps) {
  return norm(kRmsNorm, x, weight, {}, eps);
}

Tensor layer_norm(const Tensor& x, const std::optional<Tensor>& weight,
                  const std::optional<Tensor>& bias, double eps) {
  return norm(kLayerNorm, x, weight, bias, eps);
}

Tensor softmax(const Tensor& x, Index axis) {
  axis = normalize_axis("softmax", axis, x.ndim());
  require_floating("softmax", "x", x.dtype());
  if (axis != x.ndim() - 1) {
    Axes order = Axes::filled(x.ndim(), 0);
    std::iota(order.begin(), order.end(), 0);
    std::swap(order[axis], order.back());
    return transpose(softmax(transpose(x, order)), order);
  }
  const DType dtype = DType::kFloat32;
  return dispatch(kSoftmax, primitive::Softmax{}, {dense(x, dtype)}, {x.shape(), dtype})
      .cast(x.dtype());
}

}  // namespace nybble
