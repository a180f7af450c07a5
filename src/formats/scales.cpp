#include "formats/scales.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "core/message.h"
#include "formats/elements.h"
#include "nybble/error.h"

namespace nybble {
namespace {

constexpr float kLargestFloat = std::numeric_limits<float>::max();
constexpr float kLargestBFloat16 = 0x1.FEp127F;

template <Element kElement>
void decode_bytes(const std::byte* stored, std::span<float> scales) {
  static constexpr auto kValues = [] {
    std::array<float, 256> values{};
    for (int code = 0; code < 256; ++code) values[code] = decode_element<kElement>(code);
    return values;
  }();
  for (std::size_t i = 0; i < scales.size(); ++i) {
    scales[i] = kValues[std::to_integer<std::size_t>(stored[i])];
  }
}

}  // namespace

void require_finite(std::string_view format, float peak) {
  if (std::isfinite(peak)) return;
  throw FormatError(message("quantize: the tensor holds ", std::isnan(peak) ? "NaN" : "infinity",
                            "; ", format, " holds only finite values"));
}

float largest_multiplier(const Encoding& encoding, DType dtype) {
  return dtype == DType::kBFloat16 && !encoding.has_one_scale() ? kLargestBFloat16 : kLargestFloat;
}

ScaleChooser::ScaleChooser(const Encoding& encoding, DType dtype, float tensor_peak, Round round)
    : encoding_(&encoding),
      round_(round),
      largest_element_(traits_of(encoding.element).largest),
      largest_multiplier_(largest_multiplier(encoding, dtype)) {
  if (encoding.family() == Family::kMx) {
    for (int code = 0; code < 255; ++code)
      multipliers_[code] = decode_element<Element::kE8M0>(254 - code);
    multipliers_[255] = std::numeric_limits<float>::quiet_NaN();
  }
  if (encoding.family() != Family::kNvfp4) return;
  require_finite(encoding.format->name, tensor_peak);
  const bool is_scaled = encoding.tensor_scale != TensorScale::kNone && tensor_peak != 0;
  const float global = is_scaled ? std::min(2688 / tensor_peak, kLargestFloat) : 1;
  if (encoding.tensor_scale == TensorScale::kAmax && std::isinf(448 * tensor_peak)) {
    throw FormatError(message("quantize: the tensor holds ", tensor_peak,
                              ", which overflows the scales of ", encoding.format->name,
                              "; rescale it or use mxfp4"));
  }
  tensor_scale_ = tensor_peak;
  if (encoding.tensor_scale == TensorScale::kMultiplies) tensor_scale_ *= kAmaxToScale;
  if (encoding.tensor_scale == TensorScale::kDivides) tensor_scale_ = global;
  peak_to_scale_ = global * (1.0F / 6);
  for (int code = 0; code < 127; ++code) {
    const float scale = decode_element<Element::kE4M3>(code) * (1 / global);
    multipliers_[code] = scale == 0 ? kLargestFloat : std::min(1 / scale, kLargestFloat);
  }
}

void ScaleChooser::choose(std::span<const float> peaks, std::byte* scales, float* factors) const {
  if (encoding_->scale_dtype() == DType::kFloat32) {
    const auto rule = encoding_->family() == Family::kFp8 ? &ScaleChooser::choose_fp8
                                                          : &ScaleChooser::choose_integer;
    (this->*rule)(peaks, reinterpret_cast<float*>(scales), factors);
    return;
  }
  auto* codes = reinterpret_cast<std::uint8_t*>(scales);
  if (encoding_->family() == Family::kMx) {
    choose_mx(peaks, codes);
  } else {
    round_(Element::kE4M3, peaks, peak_to_scale_, codes);
  }
  for (std::size_t i = 0; i < peaks.size(); ++i) factors[i] = multipliers_[codes[i]];
}

void ScaleChooser::choose_fp8(std::span<const float> peaks, float* scales,
                              float* multipliers) const {
  const EncodeRule& rule = encoding_->rule;
  for (std::size_t i = 0; i < peaks.size(); ++i) {
    const float peak = peaks[i] < rule.eps ? rule.eps : peaks[i];
    float multiplier = peak == 0 || !std::isfinite(peak) ? 1 : largest_element_ / peak;
    if (std::isinf(multiplier)) multiplier = largest_multiplier_;
    if (rule.pow2) multiplier = std::bit_cast<float>(magnitude_bits(multiplier) & kInfinityBits);
    multipliers[i] = multiplier;
    scales[i] = 1 / multiplier;
  }
}

void ScaleChooser::choose_mx(std::span<const float> peaks, std::uint8_t* __restrict scales) const {
  if (encoding_->rule.scale_rule == ScaleRule::kUp) {
    round_(Element::kE8M0, peaks, 1 / largest_element_, scales);
    for (std::size_t i = 0; i < peaks.size(); ++i)
      scales[i] |= magnitude_bits(peaks[i]) < kInfinityBits ? 0 : 255;
    return;
  }
  const int top = (magnitude_bits(largest_element_) >> kFloatMantissaBits) - 127;
  for (std::size_t i = 0; i < peaks.size(); ++i) {
    const int exponent = magnitude_bits(peaks[i]) >> kFloatMantissaBits;
    scales[i] = static_cast<std::uint8_t>(exponent == 255 ? 255 : at_least(exponent - top, 0));
  }
}

// cider's rule: the peak becomes the largest code.
void ScaleChooser::choose_integer(std::span<const float> peaks, float* scales,
                                  float* divisors) const {
  for (std::size_t i = 0; i < peaks.size(); ++i) {
    require_finite(encoding_->format->name, peaks[i]);
    const float scale = peaks[i] / largest_element_;
    divisors[i] = scales[i] = scale == 0 ? 1 : scale;
  }
}

float scale_for_multiplier(std::string_view op, float multiplier) {
  if (!std::isfinite(multiplier) || multiplier <= 0 || std::isinf(1 / multiplier)) {
    throw FormatError(message(op, ": got multiplier ", multiplier, "; it and the scale, ",
                              "which is its inverse, must be positive and finite in float32"));
  }
  return 1 / multiplier;
}

void decode_scales(const Encoding& encoding, const std::byte* stored, float tensor_scale,
                   std::span<float> scales) {
  if (encoding.family() == Family::kMx) {
    decode_bytes<Element::kE8M0>(stored, scales);
  } else if (encoding.family() == Family::kNvfp4) {
    decode_bytes<Element::kE4M3>(stored, scales);
  } else {
    std::memcpy(scales.data(), stored, scales.size_bytes());
  }
  if (encoding.tensor_scale == TensorScale::kDivides) {
    for (float& scale : scales) scale /= tensor_scale;
  } else if (encoding.tensor_scale != TensorScale::kNone) {
    const float unit = encoding.tensor_scale == TensorScale::kAmax ? kAmaxToScale : 1;
    for (float& scale : scales) scale = scale * tensor_scale * unit;
  }
}

}  // namespace nybble
