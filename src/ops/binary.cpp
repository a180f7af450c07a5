// Arithmetic on two arguments.

#include <cmath>

#include "nybble/ops/logic.h"
#include "nybble/ops/math.h"
#include "ops/elementwise.h"

namespace nybble {
namespace {

using primitive::BinaryOp;

constexpr Reads kBoth = kFirst | kSecond;

// `x` in the wider of the inputs' dtypes. They differ only for a number beside a 16-bit float,
// which arithmetic with a 16-bit `x` would round, or turn into zero or infinity.
Tensor precise(const Call& c, const Tensor& x) {
  return x.cast(promote_types(c.dtype(0), c.dtype(1)));
}

template <std::size_t kOther>
Tensor factor_gradient(const Call& c, const Tensor& t) {
  return precise(c, t) * conj(c.input(kOther));
}

const Op kAdd{.name = "add", .rules = {kPassThrough, kPassThrough}};

const Op kSubtract{
    .name = "subtract",
    .rules = {kPassThrough, {kNothing, [](const Call&, const Tensor& t) { return -t; }}}};

const Op kMultiply{.name = "multiply",
                   .rules = {{{kSecond, factor_gradient<1>}, {kFirst, factor_gradient<0>}}}};

Tensor dividend_gradient(const Call& c, const Tensor& t) {
  return precise(c, t) / conj(c.input(1));
}

// Not -a / (b * b): the square overflows float16 once |b| reaches 256.
Tensor divisor_gradient(const Call& c, const Tensor& t) {
  return -t * conj(c.output() / c.input(1));
}

const Op kDivide{.name = "divide",
                 .rules = {{{kSecond, dividend_gradient}, {kSecond | kOutputs, divisor_gradient}}}};

const Op kFloorDivide{.name = "floor_divide", .rules = {kZeroGradient, kZeroGradient}};

// a = n b + y for a whole n. Rounding recovers n even where a / b falls on the other side of it.
Tensor modulus_gradient(const Call& c, const Tensor& t) {
  return t * round((precise(c, c.output()) - c.input(0)) / c.input(1));
}

const Op kRemainder{.name = "remainder",
                    .rules = {kPassThrough, {kBoth | kOutputs, modulus_gradient}}};
const Op kRem{.name = "rem", .rules = {kPassThrough, {kBoth | kOutputs, modulus_gradient}}};

// At a base of zero, the formulas would give 0 * infinity where the derivative is zero.
Tensor base_gradient(const Call& c, const Tensor& t) {
  const Tensor a = precise(c, c.input(0));
  const Tensor b = c.input(1);
  return t * conj(b * power(where((a == 0) & (b == 0), 1, a), b - 1));
}

Tensor exponent_gradient(const Call& c, const Tensor& t) {
  const Tensor a = c.input(0);
  return t * conj(c.output() * log(where(a == 0, 1, a)));
}

const Op kPower{.name = "power",
                .rules = {{{kBoth, base_gradient}, {kFirst | kOutputs, exponent_gradient}}}};

template <std::size_t kInput>
Tensor arctan2_gradient(const Call& c, const Tensor& t) {
  const Tensor y = c.input(0).cast(widened(c.dtype(0)));
  const Tensor x = c.input(1).cast(widened(c.dtype(1)));
  const Tensor squares = x * x + y * y;
  return t * ((kInput == 0 ? x : -y) / where(squares == 0, 1, squares));
}

const Op kArctan2{.name = "arctan2",
                  .rules = {{{kBoth, arctan2_gradient<0>}, {kBoth, arctan2_gradient<1>}}}};

// The gradient of an input that loses where input `kLess` is less than the other.
template <std::size_t kLess>
constexpr Rule kSharesTies{kBoth, [](const Call& c, const Tensor& t) {
                             const Tensor a = c.input(kLess);
                             const Tensor b = c.input(1 - kLess);
                             return where(a == b, t / 2, where(a < b, 0, t));
                           }};
template <std::size_t kLess>
constexpr Rule kLosesTies{kBoth, [](const Call& c, const Tensor& t) {
                            return where(c.input(kLess) <= c.input(1 - kLess), 0, t);
                          }};

const Op kMaximum{.name = "maximum", .rules = {kSharesTies<0>, kSharesTies<1>}};
const Op kMinimum{.name = "minimum", .rules = {kSharesTies<1>, kSharesTies<0>}};
const Op kClampBelow{.name = "clamp", .rules = {kLosesTies<0>, kLosesTies<1>}};
const Op kClampAbove{.name = "clamp", .rules = {kLosesTies<1>, kLosesTies<0>}};

bool is_number(const Operand& operand, double wanted) {
  const auto matches = [wanted]<class T>(T value) {
    if constexpr (std::is_arithmetic_v<T>) return static_cast<double>(value) == wanted;
    return false;
  };
  return operand.scalar() != nullptr && std::visit(matches, operand.scalar()->value());
}

}  // namespace

Tensor add(const Operand& a, const Operand& b) {
  return binary(kAdd, BinaryOp::kAdd, kAnyDType, a, b);
}
Tensor subtract(const Operand& a, const Operand& b) {
  return binary(kSubtract, BinaryOp::kSubtract, kNumbers, a, b);
}
Tensor multiply(const Operand& a, const Operand& b) {
  return binary(kMultiply, BinaryOp::kMultiply, kAnyDType, a, b);
}
Tensor divide(const Operand& a, const Operand& b) {
  return binary(kDivide, BinaryOp::kDivide, kFloats, a, b);
}
Tensor floor_divide(const Operand& a, const Operand& b) {
  return binary(kFloorDivide, BinaryOp::kFloorDivide, kRealNumbers, a, b);
}
Tensor remainder(const Operand& a, const Operand& b) {
  return binary(kRemainder, BinaryOp::kRemainder, kRealNumbers, a, b);
}
Tensor rem(const Operand& a, const Operand& b) {
  return binary(kRem, BinaryOp::kRem, kRealNumbers, a, b);
}
Tensor arctan2(const Operand& y, const Operand& x) {
  return binary(kArctan2, BinaryOp::kArctan2, kRealFloats, y, x);
}
Tensor maximum(const Operand& a, const Operand& b) {
  return binary(kMaximum, BinaryOp::kMaximum, kOrdered, a, b);
}
Tensor minimum(const Operand& a, const Operand& b) {
  return binary(kMinimum, BinaryOp::kMinimum, kOrdered, a, b);
}

Tensor power(const Operand& a, const Operand& b) {
  // The usual exponents have vectorized forms.
  if (const Tensor* x = a.tensor(); x != nullptr && is_floating(x->dtype())) {
    if (is_number(b, 2)) return *x * *x;
    if (is_number(b, 3) && !is_half(x->dtype())) return *x * *x * *x;
    if (is_number(b, 0.5)) return sqrt(*x);
    if (is_number(b, -1)) return 1 / *x;
  }
  return binary(kPower, BinaryOp::kPower, kNumbers, a, b);
}

Tensor clamp(const Tensor& x, const std::optional<Operand>& min,
             const std::optional<Operand>& max) {
  if (!min && !max) return x.copy();
  const Tensor raised = min ? binary(kClampBelow, BinaryOp::kMaximum, kOrdered, x, *min) : x;
  return max ? binary(kClampAbove, BinaryOp::kMinimum, kOrdered, raised, *max) : raised;
}

Tensor scale(const Tensor& x, double factor) {
  if (!is_integer(dtype_within("scale", kNumbers, x.dtype()))) return x * factor;
  const double whole = std::round(factor);
  if (!(std::abs(whole) < 0x1p63) || !holds(x.dtype(), static_cast<Index>(whole))) {
    throw ValueError(message("scale: the factor ", factor, " does not fit ", x.dtype()));
  }
  return x * static_cast<Index>(whole);
}

}  // namespace nybble
