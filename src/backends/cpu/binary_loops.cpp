#include <cmath>
#include <cstring>
#include <functional>

#include "backends/cpu/convert.h"
#include "backends/cpu/loops.h"
#include "backends/scalars.h"
#include "core/visit_dtype.h"
#include "nybble/error.h"

namespace nybble::cpu {
namespace {

using primitive::BinaryOp;

template <class T, class Result = T, class Function>
Loop loop(Function /*function*/) {
  return [](const void* const* in, void* out, Index count) {
    const auto* a = static_cast<const Stored<T>*>(in[0]);
    const auto* b = static_cast<const Stored<T>*>(in[1]);
    auto* y = static_cast<Result*>(out);
    for (Index i = 0; i < count; ++i)
      y[i] = static_cast<Result>(Function{}(static_cast<T>(a[i]), static_cast<T>(b[i])));
  };
}

template <class T>
Loop comparison_loop(BinaryOp op) {
  if (op == BinaryOp::kEqual) return loop<T, bool>(std::equal_to{});
  if (op == BinaryOp::kNotEqual) return loop<T, bool>(std::not_equal_to{});
  if constexpr (!Complex<T>) {
    if (op == BinaryOp::kLess) return loop<T, bool>(std::less{});
    if (op == BinaryOp::kLessEqual) return loop<T, bool>(std::less_equal{});
  }
  return nullptr;
}

Loop bool_loop(BinaryOp op) {
  switch (op) {
    case BinaryOp::kAdd:
    case BinaryOp::kMaximum:
    case BinaryOp::kOr:
      return loop<bool>(std::bit_or{});
    case BinaryOp::kMultiply:
    case BinaryOp::kMinimum:
    case BinaryOp::kAnd:
      return loop<bool>(std::bit_and{});
    default:
      return comparison_loop<bool>(op == BinaryOp::kXor ? BinaryOp::kNotEqual : op);
  }
}

// Unsigned and at least as wide as int, so that arithmetic wraps.
template <class T>
using Wrapping = std::conditional_t<sizeof(T) == 8, std::uint64_t, std::uint32_t>;

Index divisor(Index b) {
  if (b != 0) return b;
  throw ValueError("integer division by zero; convert to a float dtype for infinity or NaN");
}

Index whole_exponent(Index b) {
  if (b >= 0) return b;
  throw ValueError(
      "power: an integer to a negative power is no integer; convert it to a float dtype");
}

template <class T>
Loop integer_loop(BinaryOp op) {
  using U = Wrapping<T>;
  constexpr U kBits = 8 * sizeof(T);
  switch (op) {
    case BinaryOp::kAdd:
      return loop<T>(std::plus<U>{});
    case BinaryOp::kSubtract:
      return loop<T>(std::minus<U>{});
    case BinaryOp::kMultiply:
      return loop<T>(std::multiplies<U>{});
    case BinaryOp::kFloorDivide:
      return loop<T>([](Index a, Index b) { return divide_down(a, divisor(b)).quotient; });
    case BinaryOp::kRemainder:
      return loop<T>([](Index a, Index b) { return divide_down(a, divisor(b)).remainder; });
    case BinaryOp::kRem:
      return loop<T>([](Index a, Index b) { return divide_toward_zero(a, divisor(b)).remainder; });
    case BinaryOp::kPower:
      return loop<T>([](Index a, Index b) { return integer_power(a, whole_exponent(b)); });
    case BinaryOp::kMaximum:
      return loop<T>([](T a, T b) { return a > b ? a : b; });
    case BinaryOp::kMinimum:
      return loop<T>([](T a, T b) { return a < b ? a : b; });
    case BinaryOp::kAnd:
      return loop<T>(std::bit_and{});
    case BinaryOp::kOr:
      return loop<T>(std::bit_or{});
    case BinaryOp::kXor:
      return loop<T>(std::bit_xor{});
    case BinaryOp::kLeftShift:
      return loop<T>([](U a, U b) { return b < kBits ? a << b : 0; });
    case BinaryOp::kRightShift:
      return loop<T>([](Index a, U b) { return a >> (b < kBits ? b : 63); });
    default:
      return comparison_loop<T>(op);
  }
}

template <class T>
Loop real_loop(BinaryOp op) {
  switch (op) {
    case BinaryOp::kFloorDivide:
      return loop<T>([](T a, T b) { return divide_down(a, b).quotient; });
    case BinaryOp::kRemainder:
      return loop<T>([](T a, T b) { return divide_down(a, b).remainder; });
    case BinaryOp::kRem:
      return loop<T>([](T a, T b) { return std::fmod(a, b); });
    case BinaryOp::kPower:
      return loop<T>([](T a, T b) { return std::pow(a, b); });
    case BinaryOp::kArctan2:
      return loop<T>([](T a, T b) { return std::atan2(a, b); });
    default:
      return comparison_loop<T>(op);
  }
}

// std::pow goes through a logarithm, which is inexact for whole powers and NaN at zero.
template <class T>
T complex_power(T base, T exponent) {
  constexpr int kMostMultiplied = 64;
  const auto whole = exponent.real();
  if (exponent.imag() == 0 && whole == std::trunc(whole) && std::abs(whole) <= kMostMultiplied) {
    T result(1);
    for (auto rest = static_cast<int>(std::abs(whole)); rest > 0; rest /= 2, base *= base) {
      if (rest % 2 == 1) result *= base;
    }
    return whole < 0 ? T(1) / result : result;
  }
  return base == T(0) && whole > 0 ? T(0) : std::pow(base, exponent);
}

template <class T>
Loop complex_loop(BinaryOp op) {
  switch (op) {
    case BinaryOp::kAdd:
      return loop<T>(std::plus{});
    case BinaryOp::kSubtract:
      return loop<T>(std::minus{});
    case BinaryOp::kMultiply:
      return loop<T>(std::multiplies{});
    case BinaryOp::kDivide:
      return loop<T>(std::divides{});
    case BinaryOp::kPower:
      return loop<T>([](T a, T b) { return complex_power(a, b); });
    default:
      return comparison_loop<T>(op);
  }
}

}  // namespace

Loop binary_loop(BinaryOp op, DType dtype) {
  if (const Loop vectorized = kernels().binary(op, dtype)) return vectorized;
  return visit_dtype(dtype, [op]<class T>() -> Loop {
    if constexpr (Complex<T>) {
      return complex_loop<T>(op);
    } else if constexpr (std::is_floating_point_v<T>) {
      return real_loop<T>(op);
    } else if constexpr (std::is_same_v<T, bool>) {
      return bool_loop(op);
    } else if constexpr (std::is_integral_v<T>) {
      return integer_loop<T>(op);
    } else {
      return nullptr;
    }
  });
}

Loop select_loop(DType dtype) {
  return visit_dtype(dtype, []<class T>() -> Loop {
    return [](const void* const* in, void* out, Index count) {
      const auto* condition = static_cast<const std::uint8_t*>(in[0]);
      auto* y = static_cast<Stored<T>*>(out);
      for (Index i = 0; i < count; ++i) {
        const Stored<T> a = static_cast<const Stored<T>*>(in[1])[i];
        const Stored<T> b = static_cast<const Stored<T>*>(in[2])[i];
        y[i] = condition[i] != 0 ? a : b;
      }
    };
  });
}

}  // namespace nybble::cpu
