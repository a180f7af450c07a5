#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <string_view>

#include "formats/scale_rules.h"

// The scales of the formats that store elements and scales apart.
namespace nybble {

/// How many values NVFP4's Hadamard transform mixes.
inline constexpr Index kHadamardSize = 16;

/// @throws FormatError, naming `format`, if `peak` is infinite or NaN.
void require_finite(std::string_view format, float peak);

/// What stands in for an FP8 multiplier that overflows, in a tensor of `dtype`.
float largest_multiplier(const Encoding& encoding, DType dtype);

/// Gives the blocks of one tensor their scales.
class ScaleChooser {
 public:
  /// The caller's fastest loop of `encode_element` over `values` times `multiplier`.
  using Round = void (*)(Element element, std::span<const float> values, float multiplier,
                         std::uint8_t* codes);

  /// `dtype` is the tensor's. `tensor_peak` counts only for NVFP4.
  /// @throws FormatError if it is not finite there.
  ScaleChooser(const Encoding& encoding, DType dtype, float tensor_peak, Round round);

  /// What to store as the tensor scale, if the encoding has one.
  float tensor_scale() const { return tensor_scale_; }

  /// For blocks with those largest magnitudes, writes the scales as stored, and the factors that
  /// take values to elements: divisors for integers, and otherwise multipliers. That of an MX block
  /// that is not finite is NaN.
  ///
  /// @throws FormatError if a peak is not finite and the format has no code for that.
  void choose(std::span<const float> peaks, std::byte* scales, float* factors) const;

 private:
  void choose_fp8(std::span<const float> peaks, float* scales, float* multipliers) const;
  void choose_mx(std::span<const float> peaks, std::uint8_t* scales) const;
  void choose_integer(std::span<const float> peaks, float* scales, float* divisors) const;

  const Encoding* encoding_;
  Round round_;
  float largest_element_;
  float largest_multiplier_;
  float tensor_scale_ = 1;
  float peak_to_scale_ = 0;               // NVFP4
  std::array<float, 256> multipliers_{};  // By scale byte
};

/// The scale that goes with a given FP8 multiplier.
/// @throws FormatError, naming `op`, unless both are positive and finite.
float scale_for_multiplier(std::string_view op, float multiplier);

/// Turns stored scales, and the tensor scale if the encoding has one, into floats.
void decode_scales(const Encoding& encoding, const std::byte* stored, float tensor_scale,
                   std::span<float> scales);

}  // namespace nybble
