// Functions of one argument. For a holomorphic f, the gradient is t * conj(f').

#include <numbers>

#include "nybble/ops/logic.h"
#include "nybble/ops/math.h"
#include "ops/elementwise.h"

namespace nybble {
namespace {

using primitive::UnaryOp;

// The rule of an op whose derivative is `Slope` of its input, or of its output.
template <auto kSlope>
constexpr Rule kSlopeOfInput{
    kFirst, [](const Call& c, const Tensor& t) { return t * conj(kSlope(c.input(0))); }};
template <auto kSlope>
constexpr Rule kSlopeOfOutput{
    kOutputs, [](const Call& c, const Tensor& t) { return t * conj(kSlope(c.output())); }};

Tensor abs_gradient(const Call& c, const Tensor& t) {
  const Tensor x = c.input(0);
  if (!is_complex(x.dtype())) return t * sign(x);
  // Not sign(x), whose derivative is zero by convention: the second derivative would be wrong.
  const Tensor length = abs(x);
  return t * (x / where(length == 0, 1, length));
}

Tensor rsqrt_slope(const Tensor& y) { return -0.5 * y * y * y; }
Tensor sqrt_slope(const Tensor& y) { return 0.5 / y; }
Tensor exp_slope(const Tensor& y) { return y; }
Tensor log2_slope(const Tensor& x) { return std::numbers::log2e / x; }
Tensor log10_slope(const Tensor& x) { return std::numbers::log10e / x; }
Tensor log1p_slope(const Tensor& x) { return 1 / (1 + x); }
Tensor cos_slope(const Tensor& x) { return -sin(x); }
Tensor tan_slope(const Tensor& y) { return 1 + y * y; }
Tensor arcsin_slope(const Tensor& x) { return rsqrt((1 - x) * (1 + x)); }
Tensor arccos_slope(const Tensor& x) { return -arcsin_slope(x); }
Tensor arctan_slope(const Tensor& x) { return 1 / (1 + x * x); }
Tensor tanh_slope(const Tensor& y) { return (1 - y) * (1 + y); }
Tensor erf_slope(const Tensor& x) { return 2 * std::numbers::inv_sqrtpi * exp(-x * x); }

const Op kNegative{.name = "negative",
                   .rules = {{{kNothing, [](const Call&, const Tensor& t) { return -t; }}}}};
const Op kConj{.name = "conj",
               .rules = {{{kNothing, [](const Call&, const Tensor& t) { return conj(t); }}}}};
const Op kImag{.name = "imag", .rules = {{{kNothing, [](const Call&, const Tensor& t) {
                                             return t * std::complex(0.0, 1.0);
                                           }}}}};
const Op kAbs{.name = "abs", .rules = {{{kFirst, abs_gradient}}}};
const Op kSqrt{.name = "sqrt", .rules = {kSlopeOfOutput<sqrt_slope>}};
const Op kRsqrt{.name = "rsqrt", .rules = {kSlopeOfOutput<rsqrt_slope>}};
const Op kExp{.name = "exp", .rules = {kSlopeOfOutput<exp_slope>}};
const Op kExpm1{.name = "expm1", .rules = {kSlopeOfInput<exp>}};
const Op kLog{
    .name = "log",
    .rules = {{{kFirst, [](const Call& c, const Tensor& t) { return t / conj(c.input(0)); }}}}};
const Op kLog2{.name = "log2", .rules = {kSlopeOfInput<log2_slope>}};
const Op kLog10{.name = "log10", .rules = {kSlopeOfInput<log10_slope>}};
const Op kLog1p{.name = "log1p", .rules = {kSlopeOfInput<log1p_slope>}};
const Op kSin{.name = "sin", .rules = {kSlopeOfInput<cos>}};
const Op kCos{.name = "cos", .rules = {kSlopeOfInput<cos_slope>}};
const Op kTan{.name = "tan", .rules = {kSlopeOfOutput<tan_slope>}};
const Op kArcsin{.name = "arcsin", .rules = {kSlopeOfInput<arcsin_slope>}};
const Op kArccos{.name = "arccos", .rules = {kSlopeOfInput<arccos_slope>}};
const Op kArctan{.name = "arctan", .rules = {kSlopeOfInput<arctan_slope>}};
const Op kSinh{.name = "sinh", .rules = {kSlopeOfInput<cosh>}};
const Op kCosh{.name = "cosh", .rules = {kSlopeOfInput<sinh>}};
const Op kTanh{.name = "tanh", .rules = {kSlopeOfOutput<tanh_slope>}};
const Op kErf{.name = "erf", .rules = {kSlopeOfInput<erf_slope>}};
const Op kSign{.name = "sign", .rules = {kZeroGradient}};
const Op kFloor{.name = "floor", .rules = {kZeroGradient}};
const Op kCeil{.name = "ceil", .rules = {kZeroGradient}};
const Op kTrunc{.name = "trunc", .rules = {kZeroGradient}};
const Op kRound{.name = "round", .rules = {kZeroGradient}};

Tensor to_whole(const Op& op, UnaryOp kernel, const Tensor& x) {
  return kind_of(x.dtype()) <= Kind::kInteger ? x.copy() : unary(op, kernel, kRealNumbers, x);
}

}  // namespace

Tensor negative(const Tensor& x) { return unary(kNegative, UnaryOp::kNegative, kNumbers, x); }
Tensor abs(const Tensor& x) {
  return x.dtype() == DType::kBool ? x.copy() : unary(kAbs, UnaryOp::kAbs, kNumbers, x);
}
Tensor sign(const Tensor& x) {
  return x.dtype() == DType::kBool ? x.copy() : unary(kSign, UnaryOp::kSign, kNumbers, x);
}
Tensor square(const Tensor& x) {
  return x.dtype() == DType::kBool ? x.cast(DType::kInt64) : x * x;  // As in PyTorch.
}
Tensor reciprocal(const Tensor& x) { return 1 / x; }
Tensor sqrt(const Tensor& x) { return unary(kSqrt, UnaryOp::kSqrt, kFloats, x); }
Tensor rsqrt(const Tensor& x) { return unary(kRsqrt, UnaryOp::kRsqrt, kFloats, x); }

Tensor exp(const Tensor& x) { return unary(kExp, UnaryOp::kExp, kFloats, x); }
Tensor expm1(const Tensor& x) { return unary(kExpm1, UnaryOp::kExpm1, kFloats, x); }
Tensor log(const Tensor& x) { return unary(kLog, UnaryOp::kLog, kFloats, x); }
Tensor log2(const Tensor& x) { return unary(kLog2, UnaryOp::kLog2, kFloats, x); }
Tensor log10(const Tensor& x) { return unary(kLog10, UnaryOp::kLog10, kFloats, x); }
Tensor log1p(const Tensor& x) { return unary(kLog1p, UnaryOp::kLog1p, kFloats, x); }

Tensor sin(const Tensor& x) { return unary(kSin, UnaryOp::kSin, kFloats, x); }
Tensor cos(const Tensor& x) { return unary(kCos, UnaryOp::kCos, kFloats, x); }
Tensor tan(const Tensor& x) { return unary(kTan, UnaryOp::kTan, kFloats, x); }
Tensor arcsin(const Tensor& x) { return unary(kArcsin, UnaryOp::kArcsin, kFloats, x); }
Tensor arccos(const Tensor& x) { return unary(kArccos, UnaryOp::kArccos, kFloats, x); }
Tensor arctan(const Tensor& x) { return unary(kArctan, UnaryOp::kArctan, kFloats, x); }
Tensor sinh(const Tensor& x) { return unary(kSinh, UnaryOp::kSinh, kFloats, x); }
Tensor cosh(const Tensor& x) { return unary(kCosh, UnaryOp::kCosh, kFloats, x); }
Tensor tanh(const Tensor& x) { return unary(kTanh, UnaryOp::kTanh, kFloats, x); }
Tensor erf(const Tensor& x) { return unary(kErf, UnaryOp::kErf, kRealFloats, x); }

Tensor floor(const Tensor& x) { return to_whole(kFloor, UnaryOp::kFloor, x); }
Tensor ceil(const Tensor& x) { return to_whole(kCeil, UnaryOp::kCeil, x); }
Tensor trunc(const Tensor& x) { return to_whole(kTrunc, UnaryOp::kTrunc, x); }
Tensor round(const Tensor& x) { return to_whole(kRound, UnaryOp::kRound, x); }

Tensor conj(const Tensor& x) {
  return is_complex(x.dtype()) ? unary(kConj, UnaryOp::kConj, kFloats, x) : x;
}
Tensor real(const Tensor& x) { return x.cast(real_dtype(x.dtype())); }

Tensor imag(const Tensor& x) {
  if (is_complex(x.dtype())) return unary(kImag, UnaryOp::kImag, kFloats, x);
  return where(tensor({false}, Shape{}).to(x.device()), x, false);  // Zeros that still depend on x.
}

Tensor angle(const Tensor& x) { return arctan2(imag(x), real(x)); }

}  // namespace nybble
