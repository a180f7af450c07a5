#include "formats/gguf/importance.h"

#include <algorithm>
#include <limits>
#include <vector>

#include "formats/gguf/fits.h"

namespace nybble::gguf {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

// Weights are relative to a block's largest, and at least this. So no sum of them leaves the range
// of float, and values without importance are still fitted where that costs the others nothing.
constexpr float kLeastWeight = 0x1p-24F;

enum class Offset { kNone, kNotPositive, kAny };

Parts weighted_parts(std::span<const float> x, std::span<const float> importance, std::size_t size,
                     Floats largest_weight) {
  Parts parts(x, size);
  parts.weights = interleave(importance, size);
  for (Floats& weight : parts.weights) weight = max(weight / largest_weight, splat(kLeastWeight));
  return parts;
}

// The best of the lines that it is offered, in each lane.
class Contest {
 public:
  Contest(const Parts& parts, Grid grid) : parts_(parts), grid_(grid) {}

  // Returns the lanes in which `line` wins.
  Ints offer(const Line& line) {
    const Floats error = error_on(parts_, grid_, line);
    const Ints wins = error < least_;
    least_ = wins ? error : least_;
    best_.take(wins, line);
    return wins;
  }

  const Line& best() const { return best_; }

 private:
  const Parts& parts_;
  Grid grid_;
  Line best_;
  Floats least_ = splat(kInfinity);
};

void spread(std::span<float> points, float first, float end) {
  const float step = (end - first) / static_cast<float>(points.size());
  for (std::size_t i = 0; i < points.size(); ++i) points[i] = first + step * static_cast<float>(i);
}

// Uneven weights can make it pay to clip the peak, or to leave levels unused so that the values
// that matter fall on the grid. So the trials range widely, with the peak at either end.
Line search_scale(const Parts& parts, Grid grid) {
  constexpr std::size_t kAtLowEnd = 32;
  constexpr std::size_t kAtHighEnd = 16;
  const float gap = grid.is_non_linear ? 16 : 1;  // Between levels, on average.
  const float most_unused = std::min(-0.3F * grid.low, 5 * gap);
  std::array<float, kAtLowEnd + kAtHighEnd> peak_levels{};
  spread(std::span(peak_levels).first(kAtLowEnd), grid.low - 1.5F * gap, grid.low + most_unused);
  spread(std::span(peak_levels).last(kAtHighEnd), grid.high + gap, grid.high - most_unused / 2);
  return fit_scale(parts, grid, grid.low / parts.peak(), peak_levels).line;
}

// A fit keeps close to the offset that it starts from, so this starts from several.
Line search_affine(const Parts& parts, Grid grid, bool allows_positive_offset) {
  constexpr int kTrials = 14;
  const float unused = std::min(0.3F * grid.high, 3.F);
  const AffineSearch search{.grid = grid,
                            .first_stretch = -unused,
                            .stretch_step = (unused + 1.2F) / (kTrials - 1),
                            .trials = kTrials,
                            .allows_positive_offset = allows_positive_offset};
  const Floats ceiling = splat(allows_positive_offset ? kInfinity : 0);
  const Floats lowest = min(parts.lowest(), ceiling);
  const Floats step = (parts.highest() - lowest) / grid.high;
  Contest contest(parts, grid);
  for (const float shift : {0.F, 0.3F, -0.3F, 0.6F, -0.6F}) {
    contest.offer(fit_affine(parts, search, min(lowest + shift * step, ceiling)).line);
  }
  // The winner was fitted to the levels of its trial, and those nearest to it may fit better yet.
  for (int pass = 0; pass < 2; ++pass) {
    contest.offer(sums_on(parts, grid, contest.best()).line(allows_positive_offset));
  }
  return contest.best();
}

// The best line, were any scale and offset storable, and what leaving it costs.
struct FreeFit {
  // The best offset for another scale: the line turns about the weighted mean.
  Floats offset_for(Floats scale) const { return line.offset - (scale - line.scale) * mean_level; }

  // How much the error grows on `other`, if the levels stay.
  Floats regret(const Line& other) const {
    const Floats turn = other.scale - line.scale;
    const Floats shift = other.offset - offset_for(other.scale);
    return level_spread * turn * turn + weight * shift * shift;
  }

  Line line;
  Floats weight;
  Floats mean_level;
  Floats level_spread;  // The weighted sum of squares about the mean.
};

// Raises the least weights of each sub-block. Where one weight dwarfs the others, the determinant
// of a line with an offset is otherwise all rounding error.
void temper(Parts& parts) {
  Floats largest{};
  for (std::size_t i = 0; i < parts.size; ++i) largest = max(largest, parts.weights[i]);
  for (Floats& weight : parts.weights) weight = max(weight, 0x1p-18F * largest);
}

FreeFit fit_freely(Parts parts, Grid grid, Offset offset) {
  if (offset != Offset::kNone) temper(parts);
  const Line line = offset == Offset::kNone ? search_scale(parts, grid)
                                            : search_affine(parts, grid, offset == Offset::kAny);
  const Sums sums = sums_on(parts, grid, line);
  const Floats mean_level = sums.level / sums.weight;
  return {line, sums.weight, mean_level, max(sums.energy - sums.level * mean_level, Floats{})};
}

// `x` rounded to float16, and then moved by `ulps`.
Floats as_stored(Floats x, int ulps = 0) {
  for (std::size_t lane = 0; lane < kLanes; ++lane) {
    Float16 half(x[lane]);
    half.bits += ulps;
    x[lane] = static_cast<float>(half);
  }
  return x;
}

float total(Floats x) { return (x[0] + x[1]) + (x[2] + x[3]); }

// Fits each sub-block freely, and then looks for the d and dmin whose multiples serve them best.
class SuperSearch {
 public:
  SuperSearch(const SuperType& type, std::span<const float> x, std::span<const float> importance,
              float largest_weight)
      : type_(type) {
    parts_.reserve(type.parts() / kLanes);
    for (std::size_t j = 0; j < type.parts(); j += kLanes) {
      const std::size_t first = j * type.part_size;
      const Parts& parts = parts_.emplace_back(weighted_parts(
          x.subspan(first), importance.subspan(first), type.part_size, splat(largest_weight)));
      const FreeFit fit =
          fit_freely(parts, type.levels, type.has_mins ? Offset::kNotPositive : Offset::kNone);
      free_fits_[j / kLanes] = fit;
      store(&steps_[j], fit.line.scale);
      store(&depths_[j], -fit.line.offset);
    }
  }

  SuperScales run(const SuperScales& unweighted) {
    offer(unweighted);
    const float top = type_.has_mins ? type_.scales.high : type_.scales.low;
    const float d = signed_peak(steps_) / top;
    const float dmin = signed_peak(depths_) / type_.scales.high;
    for (const float stretch : {0.94F, 1.F, 1.06F}) {
      const SuperScales scales =
          choose_multiples(estimate_units(d * stretch, dmin), type_.has_mins ? 1 : 3);
      offer(scales);
      offer(refit(scales));
    }
    // Other levels can suit a few dominant values far better than those of the free fit.
    offer(choose_multiples(best_, 5));
    offer(refit(best_));
    return best_;
  }

 private:
  const Parts& parts_from(std::size_t j) const { return parts_[j / kLanes]; }

  static Line line_from(std::size_t j, const SuperScales& scales) {
    return {static_cast<float>(scales.d) * load<Floats>(&scales.scales[j]),
            -static_cast<float>(scales.dmin) * load<Floats>(&scales.mins[j])};
  }

  void offer(const SuperScales& scales) {
    Floats errors{};
    for (std::size_t j = 0; j < type_.parts(); j += kLanes) {
      errors += error_on(parts_from(j), type_.levels, line_from(j, scales));
    }
    if (const float error = total(errors); error < least_) {
      least_ = error;
      best_ = scales;
    }
  }

  // The scale or min nearest to wanted / unit + side.
  Floats multiple(Floats wanted, float unit, float side = 0) const {
    return type_.scales.nearest(wanted * inverse(unit) + side);
  }

  // How much the error grows if the free fits are rounded to multiples of `d` and `dmin`.
  float regret(float d, float dmin) const {
    Floats sum{};
    for (const FreeFit& fit : std::span(free_fits_).first(parts_.size())) {
      const Floats scale = d * multiple(fit.line.scale, d);
      sum += fit.regret({scale, -dmin * multiple(-fit.offset_for(scale), dmin)});
    }
    return total(sum);
  }

  // The d up to 6% above `first_d`, and the dmin near `usual_dmin`, with the least regret. That
  // takes no pass over the values, so many can be tried.
  SuperScales estimate_units(float first_d, float usual_dmin) const {
    SuperScales best{};
    float least = kInfinity;
    for (int i = 0; i < 8; ++i) {
      const Float16 d(first_d * (1 + 0.0075F * static_cast<float>(i)));
      for (int k = 0; k < (type_.has_mins ? 12 : 1); ++k) {
        const Float16 dmin(usual_dmin * (0.94F + 0.015F * static_cast<float>(k)));
        if (const float found = regret(static_cast<float>(d), static_cast<float>(dmin));
            found < least) {
          least = found;
          best.d = d;
          best.dmin = dmin;
        }
      }
    }
    return best;
  }

  // Keeps d and dmin, and tries the multiples up to `reach` from each free fit.
  SuperScales choose_multiples(SuperScales scales, int reach) const {
    const auto d = static_cast<float>(scales.d);
    const auto dmin = static_cast<float>(scales.dmin);
    for (std::size_t j = 0; j < type_.parts(); j += kLanes) {
      const FreeFit& fit = free_fits_[j / kLanes];
      Contest contest(parts_from(j), type_.levels);
      Line chosen;
      for (int side = -reach; side <= reach; ++side) {
        const Floats scale = multiple(fit.line.scale, d, static_cast<float>(side));
        for (const float min_side : {-0.5F, 0.5F}) {
          const Floats mins = multiple(-fit.offset_for(d * scale), dmin, min_side);
          chosen.take(contest.offer({d * scale, -dmin * mins}), {scale, mins});
          if (!type_.has_mins) break;
        }
      }
      store(&scales.scales[j], chosen.scale);
      store(&scales.mins[j], chosen.offset);
    }
    return scales;
  }

  // The least-squares d and dmin for these multiples and their levels.
  SuperScales refit(SuperScales scales) const {
    // Of products of u = scale * level, m = min and x. Doubles, since the determinant cancels.
    double uu = 0;
    double um = 0;
    double mm = 0;
    double ux = 0;
    double mx = 0;
    for (std::size_t j = 0; j < type_.parts(); j += kLanes) {
      const Sums sums = sums_on(parts_from(j), type_.levels, line_from(j, scales));
      for (std::size_t lane = 0; lane < kLanes; ++lane) {
        const double scale = scales.scales[j + lane];
        const double m = scales.mins[j + lane];
        uu += scale * scale * sums.energy[lane];
        um += scale * m * sums.level[lane];
        mm += m * m * sums.weight[lane];
        ux += scale * sums.correlation[lane];
        mx += m * sums.value[lane];
      }
    }
    if (const double determinant = uu * mm - um * um; determinant > 0) {
      adjust(scales.dmin, (um * ux - uu * mx) / determinant);
    }
    if (uu > 0) adjust(scales.d, (ux + um * static_cast<float>(scales.dmin)) / uu);
    return scales;
  }

  // Where a few weights dominate, a free refit would give up all other values for a trifle.
  static void adjust(Float16& unit, double wanted) {
    const double ratio = wanted / static_cast<float>(unit);
    if (ratio > 0.7 && ratio < 1.5) unit = Float16(static_cast<float>(wanted));
  }

  SuperType type_;
  std::vector<Parts> parts_;
  PerPart steps_{};
  PerPart depths_{};
  std::array<FreeFit, 4> free_fits_{};
  SuperScales best_{};
  float least_ = kInfinity;
};

}  // namespace

void improve(const SmallType& type, std::span<const float> x, std::span<const float> importance,
             std::span<SmallBlock> blocks) {
  Floats largest_weight{};
  Line unweighted;
  for (std::size_t j = 0; j < blocks.size(); ++j) {
    largest_weight[j] = std::ranges::max(importance.subspan(j * kSmallBlock, kSmallBlock));
    unweighted.scale[j] = static_cast<float>(blocks[j].scale);
    unweighted.offset[j] = static_cast<float>(blocks[j].offset);
  }
  const Parts parts = weighted_parts(x, importance, kSmallBlock, largest_weight);
  const FreeFit fit =
      fit_freely(parts, type.levels, type.has_offset ? Offset::kAny : Offset::kNone);
  Contest contest(parts, type.levels);
  contest.offer(unweighted);
  if (type.has_offset) {
    // Rounding to float16 is most of the error of a dominant value, and a neighbor may halve it.
    for (const int ulps : {0, -1, 1, -2, 2}) {
      const Floats scale = as_stored(fit.line.scale, ulps);
      contest.offer({scale, as_stored(fit.offset_for(scale))});
    }
  } else {
    contest.offer({as_stored(fit.line.scale)});
  }

  for (std::size_t j = 0; j < blocks.size(); ++j) {
    if (largest_weight[j] == 0) continue;
    const float scale = contest.best().scale[j];
    const float offset = contest.best().offset[j];
    blocks[j].scale = Float16(scale);
    blocks[j].offset = Float16(offset);
    write_codes(x.subspan(j * kSmallBlock, kSmallBlock), blocks[j].codes.data(),
                [&, multiplier = inverse(scale)](Floats value) {
                  return type.levels.nearest_code(multiplier * (value - offset));
                });
  }
}

void improve(const SuperType& type, std::span<const float> x, std::span<const float> importance,
             SuperBlock& block) {
  const float largest_weight = std::ranges::max(importance);
  if (largest_weight == 0) return;
  SuperScales& scales = block;
  scales = SuperSearch(type, x, importance, largest_weight).run(scales);
  round_to_scales(type, x, block);
}

}  // namespace nybble::gguf
