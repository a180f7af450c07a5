#include <cmath>
#include <numbers>

#include "backends/cpu/loops.h"
#include "backends/scalars.h"
#include "core/visit_dtype.h"

namespace nybble::cpu {
namespace {

using primitive::UnaryOp;

template <class T, class Function>
Loop loop(Function /*function*/) {
  return [](const void* const* in, void* out, Index count) {
    const auto* x = static_cast<const T*>(in[0]);
    auto* y = static_cast<std::invoke_result_t<Function, T>*>(out);
    for (Index i = 0; i < count; ++i) y[i] = Function{}(x[i]);
  };
}

template <class T>
Loop integer_loop(UnaryOp op) {
  switch (op) {
    case UnaryOp::kNegative:
      return loop<T>([](T x) { return negate(x); });
    case UnaryOp::kAbs:
      return loop<T>([](T x) { return x > 0 ? x : negate(x); });
    case UnaryOp::kSign:
      return loop<T>([](T x) { return static_cast<T>(x > 0 ? 1 : x == 0 ? 0 : -1); });
    case UnaryOp::kBitwiseNot:
      return loop<T>([](T x) { return static_cast<T>(~x); });
    default:
      return nullptr;
  }
}

// The functions that real and complex numbers share.
template <class T>
Loop analytic_loop(UnaryOp op) {
  switch (op) {
    case UnaryOp::kLog10:
      return loop<T>([](T x) { return std::log10(x); });
    case UnaryOp::kSin:
      return loop<T>([](T x) { return std::sin(x); });
    case UnaryOp::kCos:
      return loop<T>([](T x) { return std::cos(x); });
    case UnaryOp::kTan:
      return loop<T>([](T x) { return std::tan(x); });
    case UnaryOp::kArcsin:
      return loop<T>([](T x) { return std::asin(x); });
    case UnaryOp::kArccos:
      return loop<T>([](T x) { return std::acos(x); });
    case UnaryOp::kArctan:
      return loop<T>([](T x) { return std::atan(x); });
    case UnaryOp::kSinh:
      return loop<T>([](T x) { return std::sinh(x); });
    case UnaryOp::kCosh:
      return loop<T>([](T x) { return std::cosh(x); });
    default:
      return nullptr;
  }
}

template <class T>
Loop real_loop(UnaryOp op) {
  switch (op) {
    case UnaryOp::kLog2:
      return loop<T>([](T x) { return std::log2(x); });
    case UnaryOp::kErf:
      return loop<T>([](T x) { return std::erf(x); });
    case UnaryOp::kGelu:
      return loop<T>([](T x) { return x / 2 * std::erfc(x / -std::numbers::sqrt2_v<T>); });
    case UnaryOp::kFloor:
      return loop<T>([](T x) { return std::floor(x); });
    case UnaryOp::kCeil:
      return loop<T>([](T x) { return std::ceil(x); });
    case UnaryOp::kTrunc:
      return loop<T>([](T x) { return std::trunc(x); });
    case UnaryOp::kRound:
      return loop<T>([](T x) { return std::rint(x); });
    default:
      return analytic_loop<T>(op);
  }
}

// Neither exp(z) - 1 nor log(1 + z) keeps the digits of a small z.
template <class T>
std::complex<T> complex_expm1(std::complex<T> z) {
  if (!(std::abs(z.real()) < 1)) return std::exp(z) - T(1);
  const T half_sine = std::sin(z.imag() / 2);
  return {std::expm1(z.real()) * std::cos(z.imag()) - 2 * half_sine * half_sine,
          std::exp(z.real()) * std::sin(z.imag())};
}

template <class T>
std::complex<T> complex_log1p(std::complex<T> z) {
  if (!(std::abs(z) < T(0.5))) return std::log(z + T(1));
  return {std::log1p(z.real() * (2 + z.real()) + z.imag() * z.imag()) / 2,
          std::atan2(z.imag(), 1 + z.real())};
}

template <class T>
Loop complex_loop(UnaryOp op) {
  using Real = typename T::value_type;
  switch (op) {
    case UnaryOp::kNegative:
      return loop<T>([](T x) { return -x; });
    case UnaryOp::kAbs:
      return loop<T>([](T x) { return std::abs(x); });
    case UnaryOp::kSign:
      return loop<T>([](T x) { return x == T(0) ? x : x / std::abs(x); });
    case UnaryOp::kConj:
      return loop<T>([](T x) { return std::conj(x); });
    case UnaryOp::kImag:
      return loop<T>([](T x) { return x.imag(); });
    case UnaryOp::kSqrt:
      return loop<T>([](T x) { return std::sqrt(x); });
    case UnaryOp::kRsqrt:
      return loop<T>([](T x) { return Real(1) / std::sqrt(x); });
    case UnaryOp::kExp:
      return loop<T>([](T x) { return std::exp(x); });
    case UnaryOp::kExpm1:
      return loop<T>([](T x) { return complex_expm1(x); });
    case UnaryOp::kLog:
      return loop<T>([](T x) { return std::log(x); });
    case UnaryOp::kLog2:
      return loop<T>([](T x) { return std::log(x) / std::numbers::ln2_v<Real>; });
    case UnaryOp::kLog1p:
      return loop<T>([](T x) { return complex_log1p(x); });
    case UnaryOp::kTanh:
      return loop<T>([](T x) { return std::tanh(x); });
    default:
      return analytic_loop<T>(op);
  }
}

}  // namespace

Loop unary_loop(UnaryOp op, DType dtype) {
  if (const Loop vectorized = kernels().unary(op, dtype)) return vectorized;
  return visit_dtype(dtype, [op]<class T>() -> Loop {
    if constexpr (Complex<T>) {
      return complex_loop<T>(op);
    } else if constexpr (std::is_floating_point_v<T>) {
      return real_loop<T>(op);
    } else if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool>) {
      return integer_loop<T>(op);
    } else {
      return nullptr;
    }
  });
}

}  // namespace nybble::cpu
