#pragma once

#include <bit>
#include <cmath>
#include <concepts>
#include <cstdint>

#include "core/integers.h"
#include "formats/elements.h"

// Rules for single numbers, which the CPU's loops and CUDA's kernels both compile.
namespace nybble {

template <class T>
struct Division {
  T quotient;
  T remainder;
};

/// In unsigned arithmetic, so that the lowest value wraps to itself.
template <std::integral T>
constexpr T negate(T x) {
  return static_cast<T>(0 - static_cast<std::uint64_t>(x));
}

/// `b` is not 0.
constexpr Division<Index> divide_toward_zero(Index a, Index b) {
  if (b == -1) return {negate(a), 0};
  return {a / b, a % b};
}

/// `b` is not 0.
constexpr Division<Index> divide_down(Index a, Index b) {
  const auto [quotient, rest] = divide_toward_zero(a, b);
  if (rest != 0 && (rest < 0) != (b < 0)) return {quotient - 1, rest + b};
  return {quotient, rest};
}

/// floor(a / b) would be one too large where the quotient rounds up to an integer.
template <std::floating_point T>
constexpr Division<T> divide_down(T a, T b) {
  T rest = std::fmod(a, b);
  if (b == 0) return {a / b, rest};
  T quotient = std::rint((a - rest) / b);
  if (rest != 0 && (rest < 0) != (b < 0)) {
    rest += b;
    quotient -= 1;
  }
  return {quotient == 0 ? std::copysign(T(0), a / b) : quotient,
          rest == 0 ? std::copysign(T(0), b) : rest};
}

/// Wraps around. `exponent` is not negative.
constexpr std::uint64_t integer_power(Index base, Index exponent) {
  std::uint64_t result = 1;
  for (auto factor = static_cast<std::uint64_t>(base); exponent > 0;
       exponent /= 2, factor *= factor) {
    if (exponent % 2 == 1) result *= factor;
  }
  return result;
}

/// Narrows toward zero and sets the last bit if anything was lost, so that narrowing once more
/// rounds as if from the double itself.
constexpr float round_to_odd(double value) {
  const auto nearest = static_cast<float>(value);
  if (magnitude_bits(nearest) >= kInfinityBits || nearest == value) return nearest;
  const std::uint32_t overshoot = (nearest > value) == (value > 0) ? 1 : 0;
  return std::bit_cast<float>((std::bit_cast<std::uint32_t>(nearest) - overshoot) | 1U);
}

/// The same for an integer that a double may not hold: its last 11 bits become one sticky bit.
constexpr float round_to_odd(Index value) {
  constexpr Index kLost = 0x7FF;
  const bool is_large = value > Index{1} << 53 || value < -(Index{1} << 53);
  return round_to_odd(static_cast<double>(
      is_large && (value & kLost) != 0 ? (value & ~kLost) | (kLost + 1) : value));
}

inline constexpr std::uint64_t kNanKey = ~std::uint64_t{0};

/// An unsigned number that orders as `value` does, with NaN last, so that one sort serves all
/// dtypes.
template <class T>
constexpr std::uint64_t order_key(T value) {
  constexpr std::uint64_t kSignBit = std::uint64_t{1} << 63U;
  if constexpr (std::floating_point<T>) {
    const auto bits = std::bit_cast<std::uint64_t>(static_cast<double>(value) + 0.0);  // No -0.
    return std::isnan(value) ? kNanKey : bits ^ ((bits & kSignBit) != 0 ? kNanKey : kSignBit);
  } else {
    return static_cast<std::uint64_t>(static_cast<Index>(value)) ^ kSignBit;
  }
}

/// Positions break ties. That makes the order total, so any method gives the stable result.
struct alignas(16) SortEntry {
  friend constexpr bool operator<(const SortEntry& a, const SortEntry& b) {
    return a.key != b.key ? a.key < b.key : a.position < b.position;
  }

  std::uint64_t key;
  Index position;
};

}  // namespace nybble
