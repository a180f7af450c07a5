#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <limits>

// Vectors of 16 bytes, which every baseline instruction set has. Each lane rounds as a scalar does.
namespace nybble::gguf {

static_assert(std::endian::native == std::endian::little);

using Floats [[gnu::vector_size(16)]] = float;
using Ints [[gnu::vector_size(16)]] = std::int32_t;  ///< Also what a comparison of Floats gives.
using Shorts [[gnu::vector_size(16)]] = std::uint16_t;
using Bytes [[gnu::vector_size(16)]] = std::uint8_t;

inline constexpr std::size_t kLanes = 4;

/// The values whose codes fill one Bytes.
inline constexpr std::size_t kRun = 16;

template <class Vector>
Vector load(const void* from) {
  Vector lanes;
  std::memcpy(&lanes, from, sizeof lanes);
  return lanes;
}

template <class Vector>
void store(void* to, Vector lanes) {
  std::memcpy(to, &lanes, sizeof lanes);
}

inline Floats splat(float value) { return Floats{value, value, value, value}; }

/// These give `b` if either is NaN.
inline Floats min(Floats a, Floats b) { return a < b ? a : b; }
inline Floats max(Floats a, Floats b) { return a > b ? a : b; }

inline Floats abs(Floats x) { return std::bit_cast<Floats>(std::bit_cast<Ints>(x) & 0x7FFF'FFFF); }

/// `magnitude`, which is not negative, with the sign of `x`.
inline Floats copysign(Floats magnitude, Floats x) {
  return std::bit_cast<Floats>(std::bit_cast<Ints>(magnitude) |
                               (std::bit_cast<Ints>(x) & ~0x7FFF'FFFF));
}

inline Ints truncate(Floats x) { return __builtin_convertvector(x, Ints); }

inline bool any(Ints mask) { return (mask[0] | mask[1] | mask[2] | mask[3]) != 0; }

/// 1 / scale, or 0 if it is too small to invert. Such a scale is stored as zero anyway.
template <class Real>
Real inverse(Real scale) {
  constexpr float kLargest = std::numeric_limits<float>::max();
  const Real exact = 1 / scale;
  return exact > kLargest || exact < -kLargest ? Real{} : exact;
}

/// The low byte of each integer of `run`.
inline Bytes narrow(const std::array<Ints, kRun / kLanes>& run) {
  const auto even_bytes = [](auto a, auto b) -> Bytes {
    return __builtin_shufflevector(std::bit_cast<Bytes>(a), std::bit_cast<Bytes>(b),  //
                                   0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30);
  };
  return even_bytes(even_bytes(run[0], run[1]), even_bytes(run[2], run[3]));
}

/// Each byte of `run`, less `zero`.
inline std::array<Floats, kRun / kLanes> widen(Bytes run, float zero) {
  // Under these upper bits, n reads as the float 2^23 + n. So the subtraction also converts.
  constexpr Shorts kUpper = Shorts{} + 0x4B00;
  const auto low = std::bit_cast<Shorts>(__builtin_shufflevector(
      run, Bytes{}, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23));
  const auto high = std::bit_cast<Shorts>(__builtin_shufflevector(
      run, Bytes{}, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31));
  const auto convert = [zero](Shorts raised) {
    return std::bit_cast<Floats>(raised) - (0x1p23F + zero);
  };
  return {convert(__builtin_shufflevector(low, kUpper, 0, 8, 1, 9, 2, 10, 3, 11)),
          convert(__builtin_shufflevector(low, kUpper, 4, 12, 5, 13, 6, 14, 7, 15)),
          convert(__builtin_shufflevector(high, kUpper, 0, 8, 1, 9, 2, 10, 3, 11)),
          convert(__builtin_shufflevector(high, kUpper, 4, 12, 5, 13, 6, 14, 7, 15))};
}

}  // namespace nybble::gguf
