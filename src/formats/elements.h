#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <limits>

#include "nybble/format.h"

// The codes of single numbers. Each function is free of branches and tables, so that a loop over it
// vectorizes, with the same bits on every instruction set.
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
auto visit_element(Element element, const Body& body) {
  if constexpr (kFirst != Element::kInt4) {
    constexpr auto kNext = static_cast<Element>(static_cast<int>(kFirst) + 1);
    if (element != kFirst) return visit_element<kNext>(element, body);
  }
  return body.template operator()<kFirst>();
}

inline constexpr std::int32_t kInfinityBits = 0x7F80'0000;
inline constexpr int kFloatMantissaBits = 23;

/// Magnitudes order as these bits do, with infinity and then NaN on top.
[[gnu::always_inline]] constexpr std::int32_t magnitude_bits(float value) {
  return std::bit_cast<std::int32_t>(value) & 0x7FFF'FFFF;
}

/// The bits of the float 2^exponent, which must be normal.
constexpr std::int32_t power_bits(int exponent) { return (127 + exponent) << kFloatMantissaBits; }

/// The code nearest to `value`, ties to even, saturating. E8M0 rounds up. NaN gives NaN where there
/// is one, and otherwise some code.
template <Element kElement>
[[gnu::always_inline]] constexpr std::int32_t encode_element(float value) {
  constexpr ElementTraits kType = traits_of(kElement);
  const auto bits = std::bit_cast<std::int32_t>(value);
  const bool is_nan = magnitude_bits(value) > kInfinityBits;
  const std::int32_t limit = magnitude_bits(is_integer(kElement) ? 256 : kType.largest);
  const std::int32_t magnitude = std::min(magnitude_bits(value), limit);

  if constexpr (is_integer(kElement)) {
    // Adding this rounds to an integer, and leaves it in the low bits.
    constexpr float kRounder = 0x1.8p23F;
    constexpr auto kTop = static_cast<std::int32_t>(kType.largest);
    const auto bounded = std::bit_cast<float>(magnitude | (bits & INT32_MIN));
    const std::int32_t rounded = magnitude_bits(bounded + kRounder) - magnitude_bits(kRounder);
    const std::int32_t level = std::max(std::min(rounded, kTop), -kTop - 1);
    return kElement == Element::kInt4 ? level + 8 : level & 0xFF;
  } else if constexpr (kElement == Element::kE8M0) {
    const std::int32_t exponent = (magnitude + 0x7F'FFFF) >> kFloatMantissaBits;
    const std::int32_t code = bits <= magnitude_bits(0x1p-127F) ? 0 : exponent;
    return is_nan ? 255 : code;
  } else {
    // Adding a power of two whose last place is the element's step at this magnitude rounds to a
    // whole number of steps. Subnormals have the step of the least normal exponent.
    constexpr int kDropped = kFloatMantissaBits - kType.mantissa_bits;
    constexpr std::int32_t kLeastNormal = power_bits(1 - kType.bias);
    const std::int32_t exponent = std::max(magnitude & kInfinityBits, kLeastNormal);
    const std::int32_t rounder = exponent + (kDropped << kFloatMantissaBits);
    const float sum = std::bit_cast<float>(magnitude) + std::bit_cast<float>(rounder);
    const std::int32_t steps = std::bit_cast<std::int32_t>(sum) - rounder;
    const std::int32_t code = steps + ((exponent - kLeastNormal) >> kDropped);
    const std::int32_t sign = (bits >> 31) & (1 << (kType.bits - 1));
    return code | sign | (is_fp8(kElement) && is_nan ? 0x7F : 0);
  }
}

template <Element kElement>
[[gnu::always_inline]] constexpr float decode_element(std::int32_t code) {
  constexpr ElementTraits kType = traits_of(kElement);
  constexpr std::int32_t kNanBits = 0x7FC0'0000;
  if constexpr (is_integer(kElement)) {
    return static_cast<float>(kElement == Element::kInt4 ? code - 8 : (code ^ 128) - 128);
  } else if constexpr (kElement == Element::kE8M0) {
    // 2^-127 is subnormal, and the same bit turns infinity into NaN.
    const std::int32_t top_bit = code == 0 || code == 255 ? 0x40'0000 : 0;
    return std::bit_cast<float>(code << kFloatMantissaBits | top_bit);
  } else {
    constexpr std::int32_t kSign = 1 << (kType.bits - 1);
    constexpr auto kLeastNormal = std::bit_cast<float>(power_bits(1 - kType.bias));
    const std::int32_t magnitude = code & (kSign - 1);
    const auto normal = std::bit_cast<float>(
        (magnitude << (kFloatMantissaBits - kType.mantissa_bits)) + power_bits(-kType.bias));
    // Read as normal, a subnormal code has a leading one too many and an exponent one too low.
    // Undoing that gives the smaller number for just those codes.
    std::int32_t bits = std::min(std::bit_cast<std::int32_t>(normal),
                                 std::bit_cast<std::int32_t>(normal + normal - kLeastNormal));
    if constexpr (kElement == Element::kE4M3) bits |= magnitude == 0x7F ? kNanBits : 0;
    if constexpr (kElement == Element::kE5M2) bits |= magnitude >= 0x7C ? kInfinityBits : 0;
    return std::bit_cast<float>(bits | (code & kSign) << (32 - kType.bits));
  }
}

/// TransformerEngine's stochastic rounding: the E2M1 value next toward zero from `value` plus
/// `random` / 256 of a step.
[[gnu::always_inline]] constexpr float round_stochastically(float value, std::uint8_t random) {
  const auto step_at = [](float magnitude) {
    const std::int32_t exponent = magnitude_bits(magnitude) & kInfinityBits;
    return std::bit_cast<float>(std::max(exponent, power_bits(0))) / 2;
  };
  const auto magnitude = std::bit_cast<float>(std::min(magnitude_bits(value), magnitude_bits(6)));
  const float raised = magnitude + static_cast<float>(random) / 256 * step_at(magnitude);
  const float step = step_at(raised);
  const float rounded = static_cast<float>(static_cast<std::int32_t>(raised / step)) * step;
  return std::bit_cast<float>(magnitude_bits(rounded) |
                              (std::bit_cast<std::int32_t>(value) & INT32_MIN));
}

}  // namespace nybble
