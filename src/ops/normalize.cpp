// The ops that rescale each row by a statistic of it.

#include <cmath>

#include "nybble/ops/layers.h"
#include "nybble/ops/math.h"
#include "nybble/ops/reduce.h"
#include "ops/axes.h"

namespace nybble {
namespace {

Tensor decompose_norm(const Primitive& params, Tensors inputs) {
  const auto& norm = std::get<primitive::Norm>(params);
  const Tensor x = norm.centered ? inputs[0] - mean(inputs[0], -1, true) : inputs[0];
  Tensor y = x * rsqrt(mean(x * x, -1, true) + norm.eps);
  if (inputs[1].defined()) y = y * inputs[1];
  return inputs[2].defined() ? y + inputs[2] : y;
}

Tensor decompose_norm_gradient(const Primitive& params, Tensors inputs) {
  const auto& [norm, for_weight] = std::get<primitive::NormGradient>(params);
  const Tensor x = norm.centered ? inputs[0] - mean(inputs[0], -1, true) : inputs[0];
  const Tensor scale = rsqrt(mean(x * x, -1, true) + norm.eps);
  const Tensor normalized = x * scale;
  if (for_weight) return sum(inputs[2] * normalized, axis_range(0, x.ndim() - 1));
  const Tensor g = inputs[1].defined() ? inputs[2] * inputs[1] : inputs[2];
  const Tensor across = g - normalized * mean(g * normalized, -1, true);
  return (norm.centered ? across - mean(g, -1, true) : across) * scale;
}

const Op kNormGradient{.name = "norm_gradient", .decomposition = decompose_norm_gradient};

template <bool kForWeight>
Tensor norm_gradient(const Call& c, const Tensor& t) {
  const Tensor x = c.input(0);
  return dispatch(kNormGradient, primitive::NormGradient{c.params<primitive::Norm>(), kForWeight},
                  {x, kForWeight ? Tensor() : c.input(1), dense(t, x.dtype())},
                  {c.shape(kForWeight ? 1 : 0), x.dtype()});
}

constexpr std::array<Rule, 3> kNormRules = {
    {{kFirst | kSecond, norm_gradient<false>}, {kFirst, norm_gradient<true>}, kPassThrough}};

// `x` less its largest value along `axis`. That shift cancels, so it needs no gradient.
Tensor below_peak(const Tensor& x, Index axis) {
  return x.size() == 0 ? x : x - max(x.detach(), axis, true);
}

Tensor decompose_softmax(const Primitive& /*params*/, Tensors inputs) {
  const Tensor weights = exp(below_peak(inputs[0], -1));
  return weights / sum(weights, -1, true);
}

Tensor softmax_gradient(const Call& c, const Tensor& t) {
  const Tensor y = c.output();
  return y * (t - sum(t * y, -1, true));
}

const Op kRmsNorm{.name = "rms_norm", .rules = kNormRules, .decomposition = decompose_norm};
const Op kLayerNorm{.name = "layer_norm", .rules = kNormRules, .decomposition = decompose_norm};
const Op kSoftmax{.name = "softmax",
                  .rules = {{{kOutputs, softmax_gradient}}},
                  .decomposition = decompose_softmax};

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
  const DType dtype = widened(x.dtype());
  const primitive::Norm params{.eps = eps, .centered = &op == &kLayerNorm};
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
  if (axis != x.ndim() - 1) return as_result(swapaxes(softmax(swapaxes(x, axis, -1)), axis, -1));
  const DType dtype = widened(x.dtype());
  return dispatch(kSoftmax, primitive::Softmax{}, {dense(x, dtype)}, {x.shape(), dtype})
      .cast(x.dtype());
}

Tensor log_softmax(const Tensor& x, Index axis) {
  axis = normalize_axis("log_softmax", axis, x.ndim());
  require_floating("log_softmax", "x", x.dtype());
  const Tensor shifted = below_peak(x.cast(widened(x.dtype())), axis);
  return (shifted - log(sum(exp(shifted), axis, true))).cast(x.dtype());
}

}  // namespace nybble
