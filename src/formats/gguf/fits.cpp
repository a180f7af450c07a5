#include "formats/gguf/fits.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "formats/gguf/blocks.h"

namespace nybble::gguf {
namespace {

constexpr std::size_t kMostValues = 32;

// The sums from which a scale without an offset follows, with each value weighted by its square.
struct Moments {
  float correlation = 0;  // Of values with levels.
  float energy = 0;       // Of levels.

  void add(float value, int level) {
    const auto l = static_cast<float>(level);
    correlation += value * value * value * l;
    energy += value * value * l * l;
  }

  float scale() const { return energy != 0 ? correlation / energy : 0; }

  bool beats(const Moments& holder) const {
    return energy > 0 && correlation * correlation > holder.scale() * holder.correlation * energy;
  }
};

class AffineFitter {
 public:
  AffineFitter(std::span<const float> x, const AffineSearch& search) : x_(x), search_(search) {
    float squares = 0;
    for (const float value : x) squares += value * value;
    const float base =
        search.absolute_error ? 0 : std::sqrt(squares / static_cast<float>(x.size()));
    for (std::size_t i = 0; i < x.size(); ++i) {
      weights_[i] = base + std::abs(x[i]);
      total_weight_ += weights_[i];
      total_value_ += weights_[i] * x[i];
    }
  }

  void round(float multiplier, float offset, std::span<std::uint8_t> levels) const {
    for (std::size_t i = 0; i < x_.size(); ++i)
      levels[i] = nearest(multiplier * (x_[i] - offset), 0, search_.top_level);
  }

  float cost(const AffineFit& fit, std::span<const std::uint8_t> levels) const {
    float total = 0;
    for (std::size_t i = 0; i < x_.size(); ++i) {
      const float error = fit.scale * static_cast<float>(levels[i]) + fit.offset - x_[i];
      total += weights_[i] * (search_.absolute_error ? std::abs(error) : error * error);
    }
    return total;
  }

  // Nothing if the levels do not determine a line.
  std::optional<AffineFit> refit(std::span<const std::uint8_t> levels) const {
    float total_level = 0;
    float energy = 0;
    float correlation = 0;
    for (std::size_t i = 0; i < x_.size(); ++i) {
      const auto level = static_cast<float>(levels[i]);
      total_level += weights_[i] * level;
      energy += weights_[i] * level * level;
      correlation += weights_[i] * level * x_[i];
    }
    const float determinant = total_weight_ * energy - total_level * total_level;
    if (!(determinant > 0)) return std::nullopt;
    const float offset = (energy * total_value_ - total_level * correlation) / determinant;
    if (offset > 0) return AffineFit{correlation / energy, 0};
    return AffineFit{(total_weight_ * correlation - total_value_ * total_level) / determinant,
                     offset};
  }

 private:
  std::span<const float> x_;
  AffineSearch search_;
  std::array<float, kMostValues> weights_{};
  float total_weight_ = 0;
  float total_value_ = 0;
};

}  // namespace

AffineFit fit_affine(std::span<const float> x, const AffineSearch& search,
                     std::span<std::uint8_t> levels) {
  const auto [lowest, highest] = std::ranges::minmax(x);
  AffineFit best{0, lowest > 0 ? 0 : lowest};
  std::ranges::fill(levels, 0);
  if (highest == best.offset) return best;

  const AffineFitter fitter(x, search);
  const auto top = static_cast<float>(search.top_level);
  const float multiplier = top / (highest - best.offset);
  best.scale = 1 / multiplier;
  fitter.round(multiplier, best.offset, levels);
  float least = fitter.cost(best, levels);

  Levels<kMostValues> trial{};
  for (int t = 0; t < search.trials; ++t) {
    const float stretched = search.first_stretch + 0.1F * static_cast<float>(t) + top;
    fitter.round(stretched / (highest - best.offset), best.offset, trial);
    const std::optional<AffineFit> fit = fitter.refit(trial);
    if (!fit) continue;
    if (const float cost = fitter.cost(*fit, trial); cost < least) {
      least = cost;
      best = *fit;
      std::copy_n(trial.begin(), x.size(), levels.begin());
    }
  }
  return best;
}

float fit_six_bits(std::span<const float> x, std::span<std::uint8_t> levels) {
  const float peak = signed_peak(x);
  std::ranges::fill(levels, 0);
  if (std::abs(peak) < kNegligible) return 0;

  const auto moments_of = [&](float multiplier) {
    Moments moments;
    for (const float value : x) moments.add(value, nearest(multiplier * value, -32, 31));
    return moments;
  };
  float multiplier = -32 / peak;
  Moments best = moments_of(multiplier);
  for (int t = -9; t <= 9; ++t) {
    const float trial = -(32 + 0.1F * static_cast<float>(t)) / peak;
    if (const Moments moments = moments_of(trial); t != 0 && moments.beats(best)) {
      best = moments;
      multiplier = trial;
    }
  }
  for (std::size_t i = 0; i < x.size(); ++i) levels[i] = 32 + nearest(multiplier * x[i], -32, 31);
  return best.scale();
}

// One rounding, then coordinate descent.
float fit_three_bits(std::span<const float> x, std::span<std::uint8_t> levels) {
  const float peak = signed_peak(x);
  std::ranges::fill(levels, 0);
  if (std::abs(peak) < kNegligible) return 0;

  Moments best;
  for (std::size_t i = 0; i < x.size(); ++i) {
    levels[i] = 4 + nearest(-4 / peak * x[i], -4, 3);
    best.add(x[i], levels[i] - 4);
  }
  bool changed = true;
  for (int pass = 0; pass < 5 && changed; ++pass) {
    changed = false;
    for (std::size_t i = 0; i < x.size(); ++i) {
      Moments own;
      own.add(x[i], levels[i] - 4);
      Moments trial{best.correlation - own.correlation, best.energy - own.energy};
      if (!(trial.correlation > 0)) continue;
      const int level = nearest(x[i] * trial.energy / trial.correlation, -4, 3);
      trial.add(x[i], level);
      if (level != levels[i] - 4 && trial.energy > 0 &&
          trial.correlation * trial.correlation * best.energy >
              best.correlation * best.correlation * trial.energy) {
        levels[i] = level + 4;
        best = trial;
        changed = true;
      }
    }
  }
  return best.scale();
}

std::uint8_t nearest_non_linear(float value) {
  std::uint8_t code = 0;
  for (std::size_t i = 1; i < kNonLinear.size(); ++i) {
    code += value - kNonLinear[i - 1] >= kNonLinear[i] - value ? 1 : 0;
  }
  return code;
}

float fit_non_linear(std::span<const float> x) {
  const float peak = signed_peak(x);
  if (std::abs(peak) < kNegligible) return 0;

  const auto moments_of = [&](float multiplier) {
    Moments moments;
    for (const float value : x) {
      const float level = kNonLinear[nearest_non_linear(multiplier * value)];
      moments.correlation += value * value * level * value;
      moments.energy += value * value * level * level;
    }
    return moments;
  };
  Moments best = moments_of(1 / (peak / 127));
  for (int t = -7; t <= 7; ++t) {
    if (const Moments moments = moments_of(static_cast<float>(t - 127) / peak); moments.beats(best))
      best = moments;
  }
  return best.scale();
}

}  // namespace nybble::gguf
