#include "formats/gguf/fits.h"

#include <algorithm>

namespace nybble::gguf {
namespace {

// The sums from which a scale without an offset follows.
struct Moments {
  void add(Floats weight, Floats value, Floats level) {
    correlation += weight * value * level;
    energy += weight * level * level;
  }

  void take(Ints where, const Moments& other) {
    correlation = where ? other.correlation : correlation;
    energy = where ? other.energy : energy;
  }

  Floats scale() const { return energy != 0 ? correlation / energy : Floats{}; }

  Ints beats(const Moments& holder) const {
    return (energy > 0) &
           (correlation * correlation > holder.scale() * holder.correlation * energy);
  }

  Floats correlation{};
  Floats energy{};
};

// Gives the sub-blocks whose peak is negligible no scale, and code 0.
void clear_negligible(const Parts& parts, Grid grid, Floats peak, Fit& fit) {
  const Ints negligible = abs(peak) < kNegligible;
  fit.line.take(negligible, {});
  for (std::size_t i = 0; i < parts.size; ++i) {
    fit.levels[i] = negligible ? splat(grid.low) : fit.levels[i];
  }
}

// Holds one rounding of the values at a time.
class Rounding {
 public:
  Rounding(const Parts& parts, Grid grid) : parts_(parts), grid_(grid) {
    for (std::size_t i = 0; i < parts.size; ++i) {
      sums_.weight += parts.weights[i];
      sums_.value += parts.weights[i] * parts.x[i];
    }
  }

  void round(Floats multiplier, Floats origin) {
    Sums sums{sums_.weight, sums_.value};
    const Grid grid = grid_;
    for (std::size_t i = 0; i < parts_.size; ++i) {
      const Floats level = grid.nearest(multiplier * (parts_.x[i] - origin));
      const Floats weighted = parts_.weights[i] * level;
      sums.level += weighted;
      sums.energy += weighted * level;
      sums.correlation += weighted * parts_.x[i];
      levels_[i] = level;
    }
    sums_ = sums;
  }

  Floats cost(const Line& line, bool absolute_error) const {
    Floats total{};
    for (std::size_t i = 0; i < parts_.size; ++i) {
      const Floats error = line.scale * levels_[i] + line.offset - parts_.x[i];
      total += parts_.weights[i] * (absolute_error ? abs(error) : error * error);
    }
    return total;
  }

  const Sums& sums() const { return sums_; }
  const Interleaved& levels() const { return levels_; }

 private:
  const Parts& parts_;
  Grid grid_;
  Sums sums_;
  Interleaved levels_{};
};

}  // namespace

Interleaved interleave(std::span<const float> values, std::size_t size) {
  Interleaved lanes{};
  for (std::size_t lane = 0; lane < std::min(kLanes, values.size() / size); ++lane) {
    for (std::size_t i = 0; i < size; ++i) lanes[i][lane] = values[lane * size + i];
  }
  return lanes;
}

Parts::Parts(std::span<const float> values, std::size_t part_size)
    : size(part_size), x(interleave(values, part_size)) {
  std::ranges::transform(x, weights.begin(), [](Floats value) { return value * value; });
}

Floats Parts::lowest() const {
  Floats found = x[0];
  for (std::size_t i = 1; i < size; ++i) found = min(x[i], found);
  return found;
}

Floats Parts::highest() const {
  Floats found = x[0];
  for (std::size_t i = 1; i < size; ++i) found = max(x[i], found);
  return found;
}

Floats Parts::peak() const {
  Floats found{};
  for (std::size_t i = 0; i < size; ++i) found = abs(x[i]) > abs(found) ? x[i] : found;
  return found;
}

Line Sums::line(bool allows_positive_offset) const {
  Line best{(weight * correlation - value * level) / determinant(),
            (energy * value - level * correlation) / determinant()};
  if (!allows_positive_offset) best.take(best.offset > 0, {correlation / energy});
  return best;
}

Sums sums_on(const Parts& parts, Grid grid, const Line& line) {
  Rounding rounding(parts, grid);
  rounding.round(inverse(line.scale), line.offset);
  return rounding.sums();
}

Floats error_on(const Parts& parts, Grid grid, const Line& line) {
  const Floats multiplier = inverse(line.scale);
  Floats total{};
  for (std::size_t i = 0; i < parts.size; ++i) {
    const Floats shifted = parts.x[i] - line.offset;
    const Floats error = line.scale * grid.nearest(multiplier * shifted) - shifted;
    total += parts.weights[i] * error * error;
  }
  return total;
}

Fit fit_affine(const Parts& parts, const AffineSearch& search, Floats origin) {
  const Floats highest = parts.highest();
  const Ints has_range = highest != origin;
  Floats best_multiplier = has_range ? search.grid.high / (highest - origin) : Floats{};
  Floats best_origin = origin;
  Line best{has_range ? 1 / best_multiplier : Floats{}, origin};
  Rounding rounding(parts, search.grid);
  rounding.round(best_multiplier, best_origin);
  Floats least = rounding.cost(best, search.absolute_error);

  for (int t = 0; t < search.trials; ++t) {
    const float stretch = search.first_stretch + search.stretch_step * static_cast<float>(t);
    const Floats multiplier = (stretch + search.grid.high) / (highest - best.offset);
    rounding.round(multiplier, best.offset);
    const Line line = rounding.sums().line(search.allows_positive_offset);
    const Floats cost = rounding.cost(line, search.absolute_error);
    const Ints wins = has_range & (rounding.sums().determinant() > 0) & (cost < least);
    least = wins ? cost : least;
    best_multiplier = wins ? multiplier : best_multiplier;
    best_origin = wins ? best.offset : best_origin;
    best.take(wins, line);
  }
  rounding.round(best_multiplier, best_origin);
  return {best, rounding.levels()};
}

Fit fit_scale(const Parts& parts, Grid grid, Floats first_multiplier,
              std::span<const float> peak_levels) {
  const auto moments_of = [&parts, grid](Floats multiplier) {
    Moments moments;
    for (std::size_t i = 0; i < parts.size; ++i) {
      const Floats level = grid.nearest(multiplier * parts.x[i]);
      if (grid.is_non_linear) {
        // The same sums, but rounded in the order that IQ4's bytes depend on.
        moments.correlation += parts.weights[i] * level * parts.x[i];
        moments.energy += parts.weights[i] * level * level;
      } else {
        moments.add(parts.weights[i], parts.x[i], level);
      }
    }
    return moments;
  };
  const Floats peak = parts.peak();
  Floats multiplier = first_multiplier;
  Moments best = moments_of(multiplier);
  for (const float peak_level : peak_levels) {
    const Floats trial = peak_level / peak;
    const Moments moments = moments_of(trial);
    const Ints wins = moments.beats(best);
    best.take(wins, moments);
    multiplier = wins ? trial : multiplier;
  }
  Fit fit{{best.scale()}, {}};
  for (std::size_t i = 0; i < parts.size; ++i)
    fit.levels[i] = grid.nearest(multiplier * parts.x[i]);
  clear_negligible(parts, grid, peak, fit);
  return fit;
}

Fit fit_scale_by_descent(const Parts& parts, Grid grid) {
  const Floats peak = parts.peak();
  Fit fit{};
  Moments best;
  for (std::size_t i = 0; i < parts.size; ++i) {
    fit.levels[i] = grid.nearest(grid.low / peak * parts.x[i]);
    best.add(parts.weights[i], parts.x[i], fit.levels[i]);
  }
  // A lane that has settled is left as it is by the passes that the others need.
  bool changed = true;
  for (int pass = 0; pass < 5 && changed; ++pass) {
    changed = false;
    for (std::size_t i = 0; i < parts.size; ++i) {
      Moments own;
      own.add(parts.weights[i], parts.x[i], fit.levels[i]);
      Moments trial{best.correlation - own.correlation, best.energy - own.energy};
      const Floats level = grid.nearest(parts.x[i] * trial.energy / trial.correlation);
      const Ints moves = (trial.correlation > 0) & (level != fit.levels[i]);
      if (!any(moves)) continue;
      trial.add(parts.weights[i], parts.x[i], level);
      const Ints wins = moves & (trial.energy > 0) &
                        (trial.correlation * trial.correlation * best.energy >
                         best.correlation * best.correlation * trial.energy);
      fit.levels[i] = wins ? level : fit.levels[i];
      best.take(wins, trial);
      changed = changed || any(wins);
    }
  }
  fit.line.scale = best.scale();
  clear_negligible(parts, grid, peak, fit);
  return fit;
}

}  // namespace nybble::gguf
