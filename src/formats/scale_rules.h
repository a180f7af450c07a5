#pragma once

#include <algorithm>
#include <limits>

#include "formats/elements.h"
#include "formats/encoding.h"

// How one block's largest magnitude, its peak, becomes a scale. The CPU's loops and CUDA's kernels
// both compile these.
namespace nybble {

inline constexpr float kLargestFloat = std::numeric_limits<float>::max();
inline constexpr float kNanFloat = std::numeric_limits<float>::quiet_NaN();

/// Takes NVFP4's amax to its tensor scale: 1 / (the largest E2M1 times the largest E4M3).
inline constexpr float kAmaxToScale = 1.0F / 2688;

[[gnu::always_inline]] constexpr bool is_finite(float value) {
  return magnitude_bits(value) < kInfinityBits;
}

/// Whether both a given FP8 multiplier and its inverse are positive and finite.
constexpr bool is_multiplier(float multiplier) {
  return is_finite(multiplier) && multiplier > 0 && is_finite(1 / multiplier);
}

/// The scale is its inverse. `largest_multiplier` stands in for one that overflows.
constexpr float fp8_multiplier(float peak, float largest_element, float largest_multiplier,
                               const EncodeRule& rule) {
  peak = std::max(peak, rule.eps);
  float multiplier = peak == 0 || !is_finite(peak) ? 1 : largest_element / peak;
  if (!is_finite(multiplier)) multiplier = largest_multiplier;
  return rule.pow2 ? std::bit_cast<float>(magnitude_bits(multiplier) & kInfinityBits) : multiplier;
}

inline constexpr int kNanMxScale = 255;

/// The E8M0 code of a block's scale.
constexpr int mx_scale(float peak, float largest_element, ScaleRule rule) {
  if (!is_finite(peak)) return kNanMxScale;
  if (rule == ScaleRule::kUp) return encode_element<Element::kE8M0>(peak * (1 / largest_element));
  const int top = (magnitude_bits(largest_element) >> kFloatMantissaBits) - 127;
  return at_least((magnitude_bits(peak) >> kFloatMantissaBits) - top, 0);
}

constexpr float mx_multiplier(int scale) {
  return scale == kNanMxScale ? kNanFloat : decode_element<Element::kE8M0>(254 - scale);
}

/// NVFP4's scales under a tensor's peak.
class Nvfp4Rule {
 public:
  constexpr Nvfp4Rule(TensorScale kind, float tensor_peak)
      : kind_(kind),
        peak_(tensor_peak),
        global_(kind != TensorScale::kNone && tensor_peak != 0
                    ? at_most(2688 / tensor_peak, kLargestFloat)
                    : 1) {}

  /// Decoding multiplies an amax by a block's scale first.
  constexpr bool overflows() const {
    return !is_finite(kind_ == TensorScale::kAmax ? 448 * peak_ : peak_);
  }
  /// As it is stored.
  constexpr float tensor_scale() const {
    if (kind_ == TensorScale::kDivides) return global_;
    return kind_ == TensorScale::kMultiplies ? peak_ * kAmaxToScale : peak_;
  }
  /// A block's scale is the E4M3 nearest to its peak times this.
  constexpr float peak_to_scale() const { return global_ * (1.0F / 6); }
  constexpr float multiplier(int scale_code) const {
    const float scale = decode_element<Element::kE4M3>(scale_code) * (1 / global_);
    return scale == 0 ? kLargestFloat : at_most(1 / scale, kLargestFloat);
  }

 private:
  TensorScale kind_;
  float peak_;
  float global_;
};

/// cider's rule: the peak becomes the largest code. Values are divided by the scale.
constexpr float integer_scale(float peak, float largest_element) {
  const float scale = peak / largest_element;
  return scale == 0 ? 1 : scale;
}

constexpr float under_tensor_scale(float scale, TensorScale kind, float tensor_scale) {
  if (kind == TensorScale::kNone) return scale;
  if (kind == TensorScale::kDivides) return scale / tensor_scale;
  return scale * tensor_scale * (kind == TensorScale::kAmax ? kAmaxToScale : 1);
}

/// How activations are rounded to int8. A NaN peak reaches the scale, and so the output.
struct ActivationScale {
  [[gnu::always_inline]] constexpr explicit ActivationScale(std::int32_t peak_bits) {
    const float peak = peak_bits == 0 ? 1 : std::bit_cast<float>(peak_bits);
    // An infinity has no code, and would give products of either sign.
    scale = peak > kLargestFloat ? kNanFloat : peak / 127;
    multiplier = 127 / peak > kLargestFloat ? kLargestFloat : 127 / peak;
  }

  float scale;
  float multiplier;
};

}  // namespace nybble
