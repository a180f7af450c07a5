#include <numbers>

#include "nybble/ops/layers.h"
#include "nybble/ops/math.h"
#include "ops/checks.h"
#include "ops/elementwise.h"

namespace nybble {
namespace {

using primitive::UnaryOp;

// The derivative of x * sigmoid(u), given du/dx.
Tensor gate_slope(const Tensor& x, const Tensor& u, const Operand& u_slope) {
  const Tensor open = sigmoid(u);
  return open + open * sigmoid(-u) * x * u_slope;
}

Tensor widen(const Tensor& x) { return x.cast(widened(x.dtype())); }

Tensor sigmoid_gradient(const Call& c, const Tensor& t) {
  const Tensor y = c.output();
  return t * (y * (1 - y));
}

Tensor silu_gradient(const Call& c, const Tensor& t) {
  const Tensor x = widen(c.input(0));
  return t * gate_slope(x, x, 1);
}

Tensor gelu_gradient(const Call& c, const Tensor& t) {
  constexpr double kDensityAtZero = std::numbers::inv_sqrtpi / std::numbers::sqrt2;
  const Tensor x = widen(c.input(0));
  return t * (0.5 + 0.5 * erf(x / std::numbers::sqrt2) + kDensityAtZero * x * exp(-0.5 * x * x));
}

Tensor gelu_tanh_gradient(const Call& c, const Tensor& t) {
  using primitive::kGeluCubic;
  using primitive::kGeluScale;
  const Tensor x = widen(c.input(0));
  const Tensor quadratic = kGeluScale * kGeluCubic * x * x;
  return t * gate_slope(x, x * (kGeluScale + quadratic), kGeluScale + 3 * quadratic);
}

const Op kSwigluGradient{.name = "swiglu_gradient",
                         .decomposition = [](const Primitive&, Tensors in) {
                           return in[2] * in[1] * gate_slope(in[0], in[0], 1);
                         }};

Tensor swiglu_gate_gradient(const Call& c, const Tensor& t) {
  const DType dtype = widened(t.dtype());
  const auto operand = [&](const Tensor& x) { return dense(broadcast_to(x, t.shape()), dtype); };
  return dispatch(kSwigluGradient, primitive::SwigluGradient{},
                  {operand(c.input(0)), operand(c.input(1)), operand(t)}, {t.shape(), dtype});
}

const Op kSigmoid{.name = "sigmoid", .rules = {{{kOutputs, sigmoid_gradient}}}};
const Op kSilu{.name = "silu", .rules = {{{kFirst, silu_gradient}}}};
const Op kGelu{.name = "gelu", .rules = {{{kFirst, gelu_gradient}}}};
const Op kGeluTanh{.name = "gelu_tanh", .rules = {{{kFirst, gelu_tanh_gradient}}}};
const Op kSwiglu{
    .name = "swiglu",
    .rules = {{{kFirst | kSecond, swiglu_gate_gradient},
               {kFirst, [](const Call& c, const Tensor& t) { return swiglu(c.input(0), t); }}}}};

}  // namespace

Tensor relu(const Tensor& x) { return clamp(x, false, std::nullopt); }
Tensor sigmoid(const Tensor& x) { return unary(kSigmoid, UnaryOp::kSigmoid, kRealFloats, x); }
Tensor silu(const Tensor& x) { return unary(kSilu, UnaryOp::kSilu, kRealFloats, x); }

Tensor gelu(const Tensor& x, GeluForm form) {
  return form == GeluForm::kTanh ? unary(kGeluTanh, UnaryOp::kGeluTanh, kRealFloats, x)
                                 : unary(kGelu, UnaryOp::kGelu, kRealFloats, x);
}

Tensor swiglu(const Tensor& gate, const Tensor& up) {
  return binary(kSwiglu, primitive::BinaryOp::kSwiglu, kRealFloats, gate, up);
}

}  // namespace nybble
