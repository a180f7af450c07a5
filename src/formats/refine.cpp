#include "formats/refine.h"

#include <algorithm>
#include <limits>

#include "core/half.h"

namespace nybble {
namespace {

using Narrow = float (*)(float scale);

template <class Half>
float nearest(float scale) {
  return static_cast<float>(Half(scale));
}

template <class Half>
float toward_zero(float scale) {
  Half narrow(scale);
  if (static_cast<float>(narrow) > scale) --narrow.bits;
  return static_cast<float>(narrow);
}

double level_of(float value, double inverse, double limit) {
  // Adding this rounds to an integer, without the call that std::rint is on a baseline x86.
  constexpr double kRounder = 0x1.8p52;
  return (std::clamp(value * inverse, -limit, limit) + kRounder) - kRounder;
}

struct Trial {
  float scale = 0;
  double error = std::numeric_limits<double>::infinity();
};

// The earliest trial that does better than `best`, and than all others.
Trial search(std::span<const float> values, float peak, double limit, Narrow narrow, Trial best) {
  constexpr int kTrials = 8;
  float scale = narrow(static_cast<float>(peak / limit));
  for (int trial = 0; trial < kTrials && scale != 0; ++trial) {
    double error = 0;
    double correlation = 0;
    double energy = 0;
    for (const float value : values) {
      const double level = level_of(value, 1.0 / scale, limit);
      const double residual = double{value} - static_cast<float>(scale * level);
      error += residual * residual;
      correlation += level * value;
      energy += level * level;
    }
    if (best.scale == 0 || error < best.error) best = {scale, error};
    if (correlation <= 0 || energy <= 0) break;
    const float next = narrow(static_cast<float>(correlation / energy));
    if (next == scale) break;
    scale = next;
  }
  return best;
}

// The search is local, and ccv truncates its scales. Following its path too means that no block
// ends up worse than there.
template <class Half>
Trial search_both_ways(std::span<const float> values, float peak, double limit) {
  const Trial rounded = search(values, peak, limit, nearest<Half>, {});
  return search(values, peak, limit, toward_zero<Half>, rounded);
}

Trial best_trial(std::span<const float> values, float peak, double limit, DType dtype) {
  if (dtype == DType::kFloat16) return search_both_ways<Float16>(values, peak, limit);
  if (dtype == DType::kBFloat16) return search_both_ways<BFloat16>(values, peak, limit);
  return search(values, peak, limit, nearest<float>, {});
}

}  // namespace

float refine_scale(std::span<const float> values, float peak, float limit, DType dtype,
                   float* levels) {
  const float scale = best_trial(values, peak, limit, dtype).scale;
  const double inverse = scale == 0 ? 0 : 1.0 / scale;
  for (std::size_t i = 0; i < values.size(); ++i) {
    levels[i] = static_cast<float>(level_of(values[i], inverse, limit));
  }
  return scale;
}

}  // namespace nybble
