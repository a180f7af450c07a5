#include "formats/scales.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/message.h"
#include "formats/elements.h"
#include "nybble/error.h"

namespace nybble {
namespace {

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
    for (int code = 0; code <= kNanMxScale; ++code) multipliers_[code] = mx_multiplier(code);
  }
  if (encoding.family() != Family::kNvfp4) return;
  require_finite(encoding.format->name, tensor_peak);
  const Nvfp4Rule rule(encoding.tensor_scale, tensor_peak);
  if (rule.overflows()) {
    throw FormatError(message("quantize: the tensor holds ", tensor_peak,
                              ", which overflows the scales of ", encoding.format->name,
                              "; rescale it or use mxfp4"));
  }
  tensor_scale_ = rule.tensor_scale();
  peak_to_scale_ = rule.peak_to_scale();
  for (int code = 0; code < 127; ++code) multipliers_[code] = rule.multiplier(code);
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
  for (std::size_t i = 0; i < peaks.size(); ++i) {
    multipliers[i] =
        fp8_multiplier(peaks[i], largest_element_, largest_multiplier_, encoding_->rule);
    scales[i] = 1 / multipliers[i];
  }
}

void ScaleChooser::choose_mx(std::span<const float> peaks, std::uint8_t* __restrict scales) const {
  if (encoding_->rule.scale_rule == ScaleRule::kUp) {
    round_(Element::kE8M0, peaks, 1 / largest_element_, scales);
    for (std::size_t i = 0; i < peaks.size(); ++i)
      scales[i] |= is_finite(peaks[i]) ? 0 : kNanMxScale;
    return;
  }
  for (std::size_t i = 0; i < peaks.size(); ++i)
    scales[i] = mx_scale(peaks[i], largest_element_, ScaleRule::kFloor);
}

void ScaleChooser::choose_integer(std::span<const float> peaks, float* scales,
                                  float* divisors) const {
  for (std::size_t i = 0; i < peaks.size(); ++i) {
    require_finite(encoding_->format->name, peaks[i]);
    divisors[i] = scales[i] = integer_scale(peaks[i], largest_element_);
  }
}

float scale_for_multiplier(std::string_view op, float multiplier) {
  if (!is_multiplier(multiplier)) {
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
  if (const TensorScale kind = encoding.tensor_scale; kind != TensorScale::kNone) {
    for (float& scale : scales) scale = under_tensor_scale(scale, kind, tensor_scale);
  }
}

}  // namespace nybble
