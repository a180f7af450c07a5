#pragma once

#include <optional>

#include "nybble/operand.h"

// Elementwise operations, with NumPy's names and broadcasting and PyTorch's result dtypes.
// Functions that need floats turn integers into float32. Integer arithmetic wraps around. An
// operand whose dtype makes no sense for an operation is a DTypeError.
namespace nybble {

Tensor negative(const Tensor& x);
/// Real, even for complex `x`.
Tensor abs(const Tensor& x);
/// x / |x|, or 0. Its derivative is zero, also for complex `x`.
Tensor sign(const Tensor& x);
Tensor square(const Tensor& x);
Tensor reciprocal(const Tensor& x);
Tensor sqrt(const Tensor& x);
/// 1 / sqrt(x).
Tensor rsqrt(const Tensor& x);

Tensor exp(const Tensor& x);
Tensor expm1(const Tensor& x);
Tensor log(const Tensor& x);
Tensor log2(const Tensor& x);
Tensor log10(const Tensor& x);
Tensor log1p(const Tensor& x);

Tensor sin(const Tensor& x);
Tensor cos(const Tensor& x);
Tensor tan(const Tensor& x);
Tensor arcsin(const Tensor& x);
Tensor arccos(const Tensor& x);
Tensor arctan(const Tensor& x);
Tensor sinh(const Tensor& x);
Tensor cosh(const Tensor& x);
Tensor tanh(const Tensor& x);
Tensor erf(const Tensor& x);

Tensor floor(const Tensor& x);
Tensor ceil(const Tensor& x);
Tensor trunc(const Tensor& x);
/// To the nearest integer, and halves to the even one.
Tensor round(const Tensor& x);

Tensor conj(const Tensor& x);
Tensor real(const Tensor& x);
Tensor imag(const Tensor& x);
/// The argument of a complex number, from -pi to pi.
Tensor angle(const Tensor& x);

Tensor add(const Operand& a, const Operand& b);
Tensor subtract(const Operand& a, const Operand& b);
Tensor multiply(const Operand& a, const Operand& b);
/// True division, in floats.
Tensor divide(const Operand& a, const Operand& b);
/// Rounds the quotient down. This, `remainder` and `rem` raise ValueError for an integer zero
/// divisor.
Tensor floor_divide(const Operand& a, const Operand& b);
/// With the sign of `b`, as Python's %.
Tensor remainder(const Operand& a, const Operand& b);
/// With the sign of `a`, as C's fmod.
Tensor rem(const Operand& a, const Operand& b);
/// @throws ValueError for an integer to a negative integer power.
Tensor power(const Operand& a, const Operand& b);
Tensor arctan2(const Operand& y, const Operand& x);

/// NaN wins. Ties share the gradient equally.
Tensor maximum(const Operand& a, const Operand& b);
Tensor minimum(const Operand& a, const Operand& b);

/// Limits `x` to the bounds that are given. The gradient is zero exactly at a bound.
Tensor clamp(const Tensor& x, const std::optional<Operand>& min, const std::optional<Operand>& max);

/// `x` times `factor`, in the dtype of `x`. For an integer tensor the factor is rounded first.
/// @throws ValueError if that is not a number that the dtype holds.
Tensor scale(const Tensor& x, double factor);

inline Tensor operator-(const Tensor& x) { return negative(x); }
inline Tensor operator+(const Operand& a, const Operand& b) { return add(a, b); }
inline Tensor operator-(const Operand& a, const Operand& b) { return subtract(a, b); }
inline Tensor operator*(const Operand& a, const Operand& b) { return multiply(a, b); }
inline Tensor operator/(const Operand& a, const Operand& b) { return divide(a, b); }

}  // namespace nybble
