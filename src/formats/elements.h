#pragma once

#include <bit>
#include <cstdint>
#include <type_traits>

#include "nybble/format.h"

// The codes of single numbers. `Real` is float, or one of the compiler's vectors of floats: the
// same operations run on either, so every instruction set gives the same bits.
namespace nybble {

struct ElementTraits {
  int bits;
  int mantissa_bits;
  int bias;
  float largest;
};

constexpr ElementTraits traits_of(Element element) {
  constexpr ElementTraits kTraits[] = {
      {8, 3, 7, 448}, {8, 2, 15, 57344},     {6, 3, 1, 7.5F}, {6, 2, 3, 28},
      {4, 1, 1, 6},   {8, 0, 127, 0x1p127F}, {8, 0, 0, 127},  {4, 0, 0, 7},
  };
  return kTraits[static_cast<int>(element)];
}

constexpr bool is_fp8(Element element) { return element <= Element::kE5M2; }
constexpr bool is_integer(Element element) { return element >= Element::kInt8; }
constexpr bool has_nan(Element element) { return is_fp8(element) || element == Element::kE8M0; }

/// Calls `body.operator()<element>()`.
template <Element kFirst = Element::kE4M3, class Body>
constexpr auto visit_element(Element element, const Body& body) {
  if constexpr (kFirst != Element::kInt4) {
    constexpr auto kNext = static_cast<Element>(static_cast<int>(kFirst) + 1);
    if (element != kFirst) return visit_element<kNext>(element, body);
  }
  return body.template operator()<kFirst>();
}

inline constexpr std::int32_t kInfinityBits = 0x7F80'0000;
inline constexpr int kFloatMantissaBits = 23;

/// As many 32-bit integers as `Real` has floats.
template <class Real>
using BitsOf =
    std::conditional_t<std::is_same_v<Real, float>, std::int32_t, decltype(Real{} < Real{})>;

/// Magnitudes order as these bits do, with infinity and then NaN on top.
template <class Real>
[[gnu::always_inline]] constexpr BitsOf<Real> magnitude_bits(Real value) {
  return std::bit_cast<BitsOf<Real>>(value) & INT32_MAX;
}

template <class Bits, class Limit>
[[gnu::always_inline]] constexpr Bits at_most(Bits bits, Limit limit) {
  return bits < limit ? bits : limit;
}

template <class Bits, class Limit>
[[gnu::always_inline]] constexpr Bits at_least(Bits bits, Limit limit) {
  return bits > limit ? bits : limit;
}

/// The bits of the float 2^exponent, which must be normal.
constexpr std::int32_t power_bits(int exponent) { return (127 + exponent) << kFloatMantissaBits; }

/// Adding this to a small float rounds it to an integer, and leaves that in the low bits.
inline constexpr float kRounder = 0x1.8p23F;

/// The code nearest to `value`, ties to even, saturating. E8M0 rounds up. NaN gives NaN where there
/// is one, and otherwise some code.
template <Element kElement, class Real = float>
[[gnu::always_inline]] constexpr BitsOf<Real> encode_element(std::type_identity_t<Real> value) {
  using Bits = BitsOf<Real>;
  constexpr ElementTraits kType = traits_of(kElement);
  const auto bits = std::bit_cast<Bits>(value);
  const auto is_nan = magnitude_bits(value) > kInfinityBits;
  const Bits magnitude =
      at_most(magnitude_bits(value), magnitude_bits(is_integer(kElement) ? 256 : kType.largest));

  if constexpr (is_integer(kElement)) {
    constexpr auto kTop = static_cast<std::int32_t>(kType.largest);
    const Real sum = std::bit_cast<Real>(magnitude | (bits & INT32_MIN)) + kRounder;
    const Bits rounded = std::bit_cast<Bits>(sum) - magnitude_bits(kRounder);
    const Bits level = at_least(at_most(rounded, kTop), -kTop - 1);
    return kElement == Element::kInt4 ? level + 8 : level & 0xFF;
  } else if constexpr (kElement == Element::kE8M0) {
    const Bits exponent = (magnitude + 0x7F'FFFF) >> kFloatMantissaBits;
    return is_nan ? 255 : (bits <= magnitude_bits(0x1p-127F) ? 0 : exponent);
  } else {
    // Adding a power of two whose last place is the element's step at this magnitude rounds to a
    // whole number of steps. Subnormals have the step of the least normal exponent.
    constexpr int kDropped = kFloatMantissaBits - kType.mantissa_bits;
    constexpr std::int32_t kLeastNormal = power_bits(1 - kType.bias);
    const Bits exponent = at_least(magnitude & kInfinityBits, kLeastNormal);
    const Bits rounder = exponent + (kDropped << kFloatMantissaBits);
    const Real sum = std::bit_cast<Real>(magnitude) + std::bit_cast<Real>(rounder);
    Bits code = std::bit_cast<Bits>(sum) - rounder + ((exponent - kLeastNormal) >> kDropped);
    if constexpr (is_fp8(kElement)) code = is_nan ? 0x7F : code;
    return code | ((bits >> 31) & (1 << (kType.bits - 1)));
  }
}

template <Element kElement, class Real = float>
[[gnu::always_inline]] constexpr Real decode_element(BitsOf<Real> code) {
  using Bits = BitsOf<Real>;
  constexpr ElementTraits kType = traits_of(kElement);
  if constexpr (is_integer(kElement)) {
    const Bits level = kElement == Element::kInt4 ? code - 8 : (code ^ 128) - 128;
    return std::bit_cast<Real>(level + magnitude_bits(kRounder)) - kRounder;
  } else if constexpr (kElement == Element::kE8M0) {
    // 2^-127 is subnormal, and its one bit also turns infinity into NaN.
    const Bits exponent = code << kFloatMantissaBits;
    return std::bit_cast<Real>(((code + 1) & 0xFE) == 0 ? exponent | 0x40'0000 : exponent);
  } else {
    constexpr std::int32_t kSign = 1 << (kType.bits - 1);
    constexpr auto kLeastNormal = std::bit_cast<float>(power_bits(1 - kType.bias));
    const Bits magnitude = code & (kSign - 1);
    const Bits normal =
        (magnitude << (kFloatMantissaBits - kType.mantissa_bits)) + power_bits(-kType.bias);
    // Read as normal, a subnormal code has a leading one too many and an exponent one too low.
    // Undoing that gives the smaller number for just those codes.
    const Real subnormal = 2 * std::bit_cast<Real>(normal) - kLeastNormal;
    Bits bits = at_most(normal, std::bit_cast<Bits>(subnormal));
    if constexpr (is_fp8(kElement)) {
      const std::int32_t first_special = kElement == Element::kE4M3 ? 0x7F : 0x7C;
      bits = magnitude >= first_special ? bits | kInfinityBits : bits;
    }
    return std::bit_cast<Real>(bits | (code & kSign) << (32 - kType.bits));
  }
}

/// TransformerEngine's stochastic rounding: the E2M1 value next toward zero from `value` plus
/// `random` / 256 of a step. 8, should that be reached, stands for 6.
template <class Real = float>
[[gnu::always_inline]] constexpr Real round_stochastically(std::type_identity_t<Real> value,
                                                           BitsOf<Real> random) {
  using Bits = BitsOf<Real>;
  const Bits magnitude = at_most(magnitude_bits(value), magnitude_bits(6.F));
  const Real step = std::bit_cast<Real>(at_least(magnitude & kInfinityBits, power_bits(0))) / 2;
  const Real fraction = std::bit_cast<Real>(random << 15 | power_bits(0)) - 1;
  const auto raised = std::bit_cast<Bits>(std::bit_cast<Real>(magnitude) + fraction * step);
  // From 1 up an element keeps one bit of the mantissa; below there are only 0.5 and 0.
  const Bits small = raised < power_bits(-1) ? 0 : raised & kInfinityBits;
  const Bits rounded = raised < power_bits(0) ? small : raised & 0x7FC0'0000;
  return std::bit_cast<Real>(rounded | (std::bit_cast<Bits>(value) & INT32_MIN));
}

}  // namespace nybble
