// Symmetric integers with one float32 scale for each row.

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "formats/codecs.h"

namespace nybble {
namespace {

// cider's rule: the peak becomes 127.
float encode_by_peak(std::span<const float> values, float peak, std::int8_t* codes) {
  const float scale = peak / 127 == 0 ? 1 : peak / 127;
  for (std::size_t i = 0; i < values.size(); ++i) {
    codes[i] = static_cast<std::int8_t>(std::clamp(std::rint(values[i] / scale), -128.F, 127.F));
  }
  return scale;
}

double refined_code(float value, float scale) {
  return std::clamp(std::rint(value * (1.0 / scale)), -127.0, 127.0);
}

// ccv's rule: alternate between rounding and a least-squares scale, and keep the best trial.
float encode_refined(std::span<const float> values, float peak, std::int8_t* codes) {
  constexpr int kTrials = 8;
  float best_scale = 0;
  double least_error = std::numeric_limits<double>::infinity();
  auto scale = static_cast<float>(peak / 127.0);
  for (int trial = 0; trial < kTrials && scale != 0; ++trial) {
    double error = 0;
    double correlation = 0;
    double energy = 0;
    for (const float value : values) {
      const double code = refined_code(value, scale);
      const double residual = double{value} - static_cast<float>(scale * code);
      error += residual * residual;
      correlation += code * value;
      energy += code * code;
    }
    if (trial == 0 || error < least_error) {
      least_error = error;
      best_scale = scale;
    }
    if (correlation <= 0 || energy <= 0) break;
    const auto next = static_cast<float>(correlation / energy);
    if (next == scale) break;
    scale = next;
  }
  for (std::size_t i = 0; i < values.size(); ++i) {
    codes[i] = static_cast<std::int8_t>(best_scale == 0 ? 0 : refined_code(values[i], best_scale));
  }
  return best_scale;
}

void encode(std::span<const float> values, const EncodeRule& rule, RowBytes<std::byte> row) {
  const float peak = finite_peak("int8", values);
  auto* codes = reinterpret_cast<std::int8_t*>(row.codes);
  const float scale = (rule.refine ? encode_refined : encode_by_peak)(values, peak, codes);
  std::memcpy(row.scales, &scale, sizeof scale);
}

void decode(EncodedRow row, Index first, std::span<float> values) {
  float scale = 0;
  std::memcpy(&scale, row.scales, sizeof scale);
  const auto* codes = reinterpret_cast<const std::int8_t*>(row.codes) + first;
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = static_cast<float>(codes[i]) * scale;
}

}  // namespace

constinit const Codec kInt8Codec = {encode, decode};

}  // namespace nybble
