#pragma once

#include <bit>
#include <cstdint>

#include "nybble/dtype.h"

namespace nybble {

/// IEEE binary16. Narrowing rounds to nearest even, overflows to infinity and keeps NaN.
struct Float16 {
  static constexpr DType kDType = DType::kFloat16;

  Float16() = default;
  constexpr explicit Float16(float value) {
    const auto wide = std::bit_cast<std::uint32_t>(value);
    const std::uint32_t magnitude = wide & 0x7FFF'FFFFU;
    std::uint32_t narrow = 0;
    if (magnitude >= 0x4780'0000U) {  // 65536 and above
      narrow = magnitude > 0x7F80'0000U ? 0x7E00U : 0x7C00U;
    } else if (magnitude < 0x3880'0000U) {  // subnormal: adding 0.5 rounds to a multiple of 2^-24
      narrow = std::bit_cast<std::uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) - 0x3F00'0000U;
    } else {
      narrow = (magnitude - 0x3800'0000U + 0xFFFU + ((magnitude >> 13U) & 1U)) >> 13U;
    }
    bits = static_cast<std::uint16_t>(narrow | ((wide >> 16U) & 0x8000U));
  }

  constexpr explicit operator float() const {
    const std::uint32_t magnitude = bits & 0x7FFFU;
    std::uint32_t wide = (magnitude << 13U) + (magnitude >= 0x7C00U ? 0x7000'0000U : 0x3800'0000U);
    if (magnitude < 0x400U) {
      wide = std::bit_cast<std::uint32_t>(static_cast<float>(magnitude) * 0x1p-24F);
    }
    return std::bit_cast<float>(wide | ((bits & 0x8000U) << 16U));
  }

  std::uint16_t bits;
};

/// The upper half of a float. Narrowing rounds to nearest even and keeps NaN.
struct BFloat16 {
  static constexpr DType kDType = DType::kBFloat16;

  BFloat16() = default;
  constexpr explicit BFloat16(float value) {
    const auto wide = std::bit_cast<std::uint32_t>(value);
    const bool is_nan = (wide & 0x7FFF'FFFFU) > 0x7F80'0000U;
    const std::uint32_t rounded = wide + 0x7FFFU + ((wide >> 16U) & 1U);
    bits = static_cast<std::uint16_t>((is_nan ? wide | 0x40'0000U : rounded) >> 16U);
  }

  constexpr explicit operator float() const {
    return std::bit_cast<float>(std::uint32_t{bits} << 16U);
  }

  std::uint16_t bits;
};

template <class T>
concept HalfFloat = std::is_same_v<T, Float16> || std::is_same_v<T, BFloat16>;

constexpr bool is_half(DType dtype) {
  return dtype == DType::kFloat16 || dtype == DType::kBFloat16;
}

/// The dtype that arithmetic on `dtype` is done in: float32 for the 16-bit floats.
constexpr DType widened(DType dtype) { return is_half(dtype) ? DType::kFloat32 : dtype; }

}  // namespace nybble
