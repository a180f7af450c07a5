#pragma once

#include <cmath>
#include <numbers>

#include "backends/cuda/kernels/launch.cuh"
#include "backends/primitives.h"
#include "backends/scalars.h"

// The elementwise operations, on the types that `visit_number` gives.
namespace nybble::cuda {

using primitive::BinaryOp;
using primitive::UnaryOp;

template <std::floating_point T>
__device__ T gate(T x, T logit) {
  return x / (1 + std::exp(-logit));
}

// CUDA's expf, log10f and powf miss results that a float holds exactly, such as 5 squared, so those
// three are computed in double.
template <std::floating_point T>
__device__ T apply(UnaryOp op, T x) {
  // clang-format off
  switch (op) {
    case UnaryOp::kNegative: return -x;
    case UnaryOp::kAbs:      return std::abs(x);
    case UnaryOp::kSign:     return x > 0 ? 1 : x < 0 ? -1 : x + 0;
    case UnaryOp::kFloor:    return std::floor(x);
    case UnaryOp::kCeil:     return std::ceil(x);
    case UnaryOp::kTrunc:    return std::trunc(x);
    case UnaryOp::kRound:    return std::rint(x);
    case UnaryOp::kSqrt:     return std::sqrt(x);
    case UnaryOp::kRsqrt:    return 1 / std::sqrt(x);
    case UnaryOp::kExp:      return static_cast<T>(std::exp(double{x}));
    case UnaryOp::kExpm1:    return std::expm1(x);
    case UnaryOp::kLog:      return std::log(x);
    case UnaryOp::kLog2:     return std::log2(x);
    case UnaryOp::kLog10:    return static_cast<T>(std::log10(double{x}));
    case UnaryOp::kLog1p:    return std::log1p(x);
    case UnaryOp::kSin:      return std::sin(x);
    case UnaryOp::kCos:      return std::cos(x);
    case UnaryOp::kTan:      return std::tan(x);
    case UnaryOp::kArcsin:   return std::asin(x);
    case UnaryOp::kArccos:   return std::acos(x);
    case UnaryOp::kArctan:   return std::atan(x);
    case UnaryOp::kSinh:     return std::sinh(x);
    case UnaryOp::kCosh:     return std::cosh(x);
    case UnaryOp::kTanh:     return std::tanh(x);
    case UnaryOp::kErf:      return std::erf(x);
    // Far below zero, the sigmoid is the exponential itself.
    case UnaryOp::kSigmoid:  return x < -80 ? std::exp(x) : gate(T(1), x);
    case UnaryOp::kSilu:     return gate(x, x);
    case UnaryOp::kGelu:     return x / 2 * std::erfc(x / -T(std::numbers::sqrt2));
    case UnaryOp::kGeluTanh:
      return gate(x, T(primitive::kGeluScale) * (x + T(primitive::kGeluCubic) * x * x * x));
    default:                 return x;
  }
  // clang-format on
}

__device__ inline Index apply(UnaryOp op, Index x) {
  // clang-format off
  switch (op) {
    case UnaryOp::kNegative:   return negate(x);
    case UnaryOp::kAbs:        return x > 0 ? x : negate(x);
    case UnaryOp::kSign:       return x > 0 ? 1 : x < 0 ? -1 : 0;
    case UnaryOp::kBitwiseNot: return ~x;
    default:                   return x;
  }
  // clang-format on
}

/// The operations that reductions take. NaN wins a maximum or a minimum, and integers wrap around.
template <class T>
__device__ T accumulate(BinaryOp op, T a, T b) {
  using Wrapping = std::conditional_t<std::is_integral_v<T>, std::uint64_t, T>;
  if (op == BinaryOp::kAdd) return static_cast<T>(static_cast<Wrapping>(a) + b);
  if (op == BinaryOp::kMultiply) return static_cast<T>(static_cast<Wrapping>(a) * b);
  if constexpr (std::floating_point<T>) {
    if (std::isnan(a)) return a;
  }
  return (op == BinaryOp::kMaximum ? a > b : a < b) ? a : b;
}

template <std::floating_point T>
__device__ T apply(BinaryOp op, T a, T b) {
  // clang-format off
  switch (op) {
    case BinaryOp::kSubtract:    return a - b;
    case BinaryOp::kDivide:      return a / b;
    case BinaryOp::kFloorDivide: return divide_down(a, b).quotient;
    case BinaryOp::kRemainder:   return divide_down(a, b).remainder;
    case BinaryOp::kRem:         return std::fmod(a, b);
    case BinaryOp::kPower:       return static_cast<T>(std::pow(double{a}, double{b}));
    case BinaryOp::kArctan2:     return std::atan2(a, b);
    case BinaryOp::kSwiglu:      return gate(a, a) * b;
    default:                     return accumulate(op, a, b);
  }
  // clang-format on
}

/// Narrower integers are right once they are cut back to their size.
__device__ inline Index apply(BinaryOp op, Index a, Index b) {
  const auto bits = static_cast<std::uint64_t>(a);
  const bool shifts_out = static_cast<std::uint64_t>(b) >= 64;
  // clang-format off
  switch (op) {
    case BinaryOp::kSubtract:    return static_cast<Index>(bits - b);
    case BinaryOp::kFloorDivide: return divide_down(a, b).quotient;
    case BinaryOp::kRemainder:   return divide_down(a, b).remainder;
    case BinaryOp::kRem:         return divide_toward_zero(a, b).remainder;
    case BinaryOp::kPower:       return static_cast<Index>(integer_power(a, b));
    case BinaryOp::kAnd:         return a & b;
    case BinaryOp::kOr:          return a | b;
    case BinaryOp::kXor:         return a ^ b;
    case BinaryOp::kLeftShift:   return shifts_out ? 0 : static_cast<Index>(bits << b);
    case BinaryOp::kRightShift:  return a >> (shifts_out ? 63 : b);
    default:                     return accumulate(op, a, b);
  }
  // clang-format on
}

constexpr bool is_comparison(BinaryOp op) { return op >= BinaryOp::kEqual; }

template <class T>
__device__ bool compare(BinaryOp op, T a, T b) {
  if (op == BinaryOp::kEqual) return a == b;
  if (op == BinaryOp::kNotEqual) return a != b;
  return op == BinaryOp::kLess ? a < b : a <= b;
}

}  // namespace nybble::cuda
