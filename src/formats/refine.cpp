#include "formats/refine.h"

#include <algorithm>

#include "core/half.h"

namespace nybble {
namespace {

double level_of(float value, double inverse, double limit) {
  // Adding this rounds to an integer, without the call that std::rint is on a baseline x86.
  constexpr double kRounder = 0x1.8p52;
  return (std::clamp(value * inverse, -limit, limit) + kRounder) - kRounder;
}

template <class T>
float nearest(double value) {
  return static_cast<float>(T(static_cast<float>(value)));
}

struct Trial {
  float scale = 0;
  double error = 0;
  double correlation = 0;
  double energy = 0;
};

// `T` is what the scale is kept in, and what the values decode to.
template <class T>
Trial try_scale(std::span<const float> values, float scale, double limit) {
  Trial trial{scale};
  for (const float value : values) {
    const double level = level_of(value, 1.0 / scale, limit);
    const double residual = double{value} - nearest<T>(scale * level);
    trial.error += residual * residual;
    trial.correlation += level * value;
    trial.energy += level * level;
  }
  return trial;
}

// The earliest of the trials with the least error.
template <class T>
float best_scale(std::span<const float> values, float peak, double limit) {
  constexpr int kTrials = 8;
  Trial best;
  float scale = nearest<T>(peak / limit);
  for (int count = 0; count < kTrials && scale != 0; ++count) {
    const Trial trial = try_scale<T>(values, scale, limit);
    if (count == 0 || trial.error < best.error) best = trial;
    if (trial.correlation <= 0 || trial.energy <= 0) break;
    scale = nearest<T>(trial.correlation / trial.energy);
    if (scale == trial.scale) break;
  }
  if constexpr (HalfFloat<T>) {
    // So coarse a scale stops the search early. ccv, which truncates, drifts to other ones nearby.
    constexpr int kReach = 3;
    const int centre = T(best.scale).bits;
    for (int bits = std::max(centre - kReach, 1); centre > 0 && bits <= centre + kReach; ++bits) {
      const auto other = static_cast<float>(std::bit_cast<T>(static_cast<std::uint16_t>(bits)));
      const Trial trial = try_scale<T>(values, other, limit);
      if (trial.error < best.error) best = trial;
    }
  }
  return best.scale;
}

}  // namespace

float refine_scale(std::span<const float> values, float peak, float limit, DType dtype,
                   float* levels) {
  auto* search = best_scale<float>;
  if (is_half(dtype))
    search = dtype == DType::kFloat16 ? best_scale<Float16> : best_scale<BFloat16>;
  const float scale = search(values, peak, limit);
  const double inverse = scale == 0 ? 0 : 1.0 / scale;
  for (std::size_t i = 0; i < values.size(); ++i) {
    levels[i] = static_cast<float>(level_of(values[i], inverse, limit));
  }
  return scale;
}

}  // namespace nybble
