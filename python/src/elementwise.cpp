// Elementwise arithmetic and logic.

#include "binder.h"

namespace nybble::python {
namespace {

constexpr struct {
  const char* name;
  Tensor (*function)(const Tensor&);
  const char* doc;
} kUnary[] = {
    {"negative", negative, "-x."},
    {"abs", abs, "The magnitude, which is real even for complex `x`."},
    {"sign", sign, "x / |x|, or 0."},
    {"square", square, "x * x."},
    {"reciprocal", reciprocal, "1 / x."},
    {"sqrt", sqrt, "The square root."},
    {"rsqrt", rsqrt, "1 / sqrt(x)."},
    {"exp", exp, "e to the power `x`."},
    {"expm1", expm1, "exp(x) - 1, accurate near zero."},
    {"log", log, "The natural logarithm."},
    {"log2", log2, "The logarithm to base 2."},
    {"log10", log10, "The logarithm to base 10."},
    {"log1p", log1p, "log(1 + x), accurate near zero."},
    {"sin", sin, "The sine."},
    {"cos", cos, "The cosine."},
    {"tan", tan, "The tangent."},
    {"arcsin", arcsin, "The inverse sine."},
    {"arccos", arccos, "The inverse cosine."},
    {"arctan", arctan, "The inverse tangent."},
    {"sinh", sinh, "The hyperbolic sine."},
    {"cosh", cosh, "The hyperbolic cosine."},
    {"tanh", tanh, "The hyperbolic tangent."},
    {"erf", erf, "The error function."},
    {"floor", floor, "Rounds down."},
    {"ceil", ceil, "Rounds up."},
    {"trunc", trunc, "Rounds toward zero."},
    {"round", round, "Rounds to the nearest integer, and halves to the even one."},
    {"conj", conj, "The complex conjugate."},
    {"angle", angle, "The argument of a complex number, from -pi to pi."},
    {"isnan", isnan, "Where `x` is NaN."},
    {"isinf", isinf, "Where `x` is infinite."},
    {"isfinite", isfinite, "Where `x` is neither infinite nor NaN."},
    {"logical_not", logical_not, "Where `x` is zero."},
    {"bitwise_not", bitwise_not, "~x, for bool and integer tensors."},
    {"relu", relu, "max(x, 0), with a gradient of zero at zero."},
    {"sigmoid", sigmoid, "1 / (1 + exp(-x))."},
    {"silu", silu, "x * sigmoid(x)."},
};

constexpr struct {
  const char* name;
  Tensor (*function)(const Operand&, const Operand&);
  const char* doc;
} kBinary[] = {
    {"add", add, "a + b."},
    {"subtract", subtract, "a - b."},
    {"multiply", multiply, "a * b."},
    {"divide", divide, "a / b, in floats."},
    {"floor_divide", floor_divide, "a // b."},
    {"remainder", remainder, "a % b, with the sign of `b`."},
    {"rem", rem, "The remainder with the sign of `a`, as C's fmod."},
    {"power", power, "a ** b."},
    {"arctan2", arctan2, "The angle of the point (b, a), from -pi to pi."},
    {"maximum", maximum, "The larger of the two. NaN wins, and ties share the gradient."},
    {"minimum", minimum, "The smaller of the two. NaN wins, and ties share the gradient."},
    {"equal", equal, "a == b."},
    {"not_equal", not_equal, "a != b."},
    {"less", less, "a < b."},
    {"less_equal", less_equal, "a <= b."},
    {"greater", greater, "a > b."},
    {"greater_equal", greater_equal, "a >= b."},
    {"logical_and", logical_and, "Where neither is zero."},
    {"logical_or", logical_or, "Where either is not zero."},
    {"logical_xor", logical_xor, "Where exactly one is zero."},
    {"bitwise_and", bitwise_and, "a & b."},
    {"bitwise_or", bitwise_or, "a | b."},
    {"bitwise_xor", bitwise_xor, "a ^ b."},
    {"left_shift", left_shift, "a << b."},
    {"right_shift", right_shift, "a >> b."},
};

constexpr std::pair<const char*, const char*> kAliases[] = {
    {"absolute", "abs"},       {"acos", "arccos"},        {"asin", "arcsin"},    {"atan", "arctan"},
    {"atan2", "arctan2"},      {"clip", "clamp"},         {"conjugate", "conj"}, {"fmod", "rem"},
    {"invert", "bitwise_not"}, {"mod", "remainder"},      {"neg", "negative"},   {"pow", "power"},
    {"rint", "round"},         {"true_divide", "divide"},
};

template <auto compare>
auto within(const Operand& a, const Operand& b, double rtol, double atol, bool equal_nan) {
  return compare(a, b, {rtol, atol, equal_nan});
}

}  // namespace

void bind_elementwise(Binder& bind) {
  for (const auto& [name, function, doc] : kUnary) bind.both(name, function, doc);
  for (const auto& [name, function, doc] : kBinary) {
    bind.function(name, function, doc, "a"_a, "b"_a);
    bind.method(name, function, doc, "b"_a);
  }

  using Unary = Tensor (*)(const Tensor&);
  for (const auto& [name, function, doc] :
       {std::tuple<const char*, Unary, const char*>{"real", real, "The real part."},
        {"imag", imag, "The imaginary part."}}) {
    bind.function(name, function, doc, "x"_a);
    bind.tensor.def_prop_ro(name, adapt(name, function), doc);
  }

  bind.both("clamp", clamp,
            "Limits `x` to the bounds that are given. The gradient is zero exactly at a bound.",
            "min"_a = nb::none(), "max"_a = nb::none());
  bind.both(
      "scale", scale,
      "`x` times `factor`, in the dtype of `x`. For an integer tensor the factor is rounded first.",
      "factor"_a);
  bind.function("where", where, "`x` where `condition` is not zero, and `y` elsewhere.",
                "condition"_a, "x"_a, "y"_a);

  const auto rtol = "rtol"_a = Tolerance().rtol;
  const auto atol = "atol"_a = Tolerance().atol;
  const auto equal_nan = "equal_nan"_a = false;
  bind.function("isclose", within<isclose>, "Where |a - b| <= atol + rtol * |b|.", "a"_a, "b"_a,
                rtol, atol, equal_nan);
  bind.function("allclose", within<allclose>, "Whether `isclose` holds everywhere.", "a"_a, "b"_a,
                rtol, atol, equal_nan);
  bind.function("array_equal", array_equal, "Whether the shapes and all values are equal.", "a"_a,
                "b"_a);

  for (const auto& [name, original] : kAliases) bind.alias(name, original);
}

}  // namespace nybble::python
