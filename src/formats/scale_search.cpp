#include "formats/scale_search.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "formats/gguf/unpacked.h"

namespace nybble {
namespace {

constexpr std::size_t kTrials = 16;

// Trials in which the peak comes to rest on levels from `first` upward, by factors of `ratio`.
struct Ladder {
  float first;
  float ratio;
};

Ladder first_ladder(const Numbers& levels) {
  const float top = levels.grid.high;
  // Floats can put the peak on a lower level at little cost. Few integers gain most by clipping.
  const float lowest = levels.are_floats() ? 0.45F * top : top - std::min(0.2F * top, 5.F);
  const float highest = levels.are_floats() ? 1.3F * top : top + 20;
  return {lowest, std::pow(highest / lowest, 1.F / (kTrials - 2))};
}

// Keeps the best of the scales that it tries, each in a lane.
class Search {
 public:
  Search(const LevelSpec& spec, std::span<const float> values, std::span<const float> weights,
         Coefficient given)
      : spec_(spec),
        values_(values),
        weights_(weights),
        peak_(std::abs(gguf::signed_peak(values))),
        largest_weight_(std::ranges::max(weights)),
        best_(given) {}

  bool can_gain() const { return std::isnormal(peak_) && largest_weight_ > 0; }
  float best() const { return best_.stored; }
  float best_peak_level() const { return peak_ / best_.value(); }

  void climb(Ladder ladder) {
    std::array<float, kTrials> trials{best_.stored};
    for (std::size_t i = 1; i < kTrials; ++i, ladder.first *= ladder.ratio) {
      trials[i] = spec_.scales.nearest(peak_ / ladder.first / best_.unit);
    }
    // Coarse scales repeat.
    const auto count =
        static_cast<std::size_t>(std::ranges::unique(trials).begin() - trials.begin());
    std::array<double, kTrials> errors{};
    for (std::size_t i = 0; i < count; i += kLanes) {
      add_errors(best_.unit * gguf::load<Floats>(&trials[i]), &errors[i]);
    }
    // A gain within the rounding of the sums might be a loss.
    double least = errors[0] * (1 - 1e-4);
    for (std::size_t i = 1; i < count; ++i) {
      if (!(errors[i] < least)) continue;
      least = errors[i];
      best_.stored = trials[i];
    }
  }

 private:
  // Errors are relative to the peak, and weights to the largest, so no sum leaves float's range.
  void add_errors(Floats scales, double* totals) const {
    constexpr std::size_t kRun = 256;
    const Numbers levels = spec_.levels;
    const Floats multipliers = gguf::inverse(scales);
    const float to_relative = 1 / peak_;
    for (std::size_t first = 0; first < values_.size(); first += kRun) {
      Floats sums{};
      for (std::size_t i = first; i < std::min(first + kRun, values_.size()); ++i) {
        const float x = values_[i];
        const Floats error = (scales * levels.nearest(multipliers * x) - x) * to_relative;
        sums += weights_[i] / largest_weight_ * error * error;
      }
      for (std::size_t lane = 0; lane < kLanes; ++lane) totals[lane] += sums[lane];
    }
  }

  const LevelSpec& spec_;
  std::span<const float> values_;
  std::span<const float> weights_;
  float peak_;
  float largest_weight_;
  Coefficient best_;
};

}  // namespace

float search_scale(const LevelSpec& spec, std::span<const float> values,
                   std::span<const float> weights, Coefficient given) {
  Search search(spec, values, weights, given);
  if (!search.can_gain()) return given.stored;
  const Ladder coarse = first_ladder(spec.levels);
  search.climb(coarse);
  // Only float32 has scales between those rungs.
  if (spec.scales.mantissa_bits > kFloat16Numbers.mantissa_bits) {
    search.climb({search.best_peak_level() / coarse.ratio, std::pow(coarse.ratio, 2.F / kTrials)});
  }
  return search.best();
}

}  // namespace nybble
