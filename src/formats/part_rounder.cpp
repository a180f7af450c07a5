#include "formats/part_rounder.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <span>

namespace nybble {
namespace {

using gguf::inverse;
using gguf::load;
using gguf::splat;

// Trials run several vectors at a time, since each rounding waits for the one before it.
constexpr std::size_t kVectors = 4;
constexpr std::size_t kBatch = kVectors * kLanes;

using Batch = std::array<Floats, kVectors>;
using PerColumn = std::array<float, kLongestRun>;

float fed_back(const RunCost& cost, Index j, const float* earlier) {
  return std::inner_product(earlier, earlier + j, cost.feedback(j), 0.F);
}

void append_range(std::vector<float>& points, float first, float last, int count) {
  for (int i = 0; i < count; ++i) {
    points.push_back(std::lerp(first, last, static_cast<float>(i) / static_cast<float>(count - 1)));
  }
}

// Stored numbers, one trial in each lane.
struct Lines {
  Floats scale{};
  Floats offset{};
};

}  // namespace

void round_run(const Numbers& levels, const RunCost& cost, const Run& run,
               const Scaling* scalings) {
  PerColumn errors{};
  for (Index j = 0; j < cost.size; ++j) {
    const float scale = scalings[j].scale.value();
    const float value = run.values[j] - scalings[j].offset.value();
    const float wanted = value + run.carried[j] + fed_back(cost, j, errors.data());
    run.levels[j] = levels.nearest(wanted * inverse(scale));
    errors[j] = value - scale * run.levels[j];
  }
}

// Term j is target[j] - scale * mixed[j] - offset * offset_terms[j], where `mixed` is the levels
// with their feedback. It is linear in the scale and the offset, so least squares refits them.
class PartRounder::Contest {
 public:
  Contest(const PartRounder& rounder, const Run& run, Scaling& best)
      : rounder_(rounder), spec_(rounder.spec_), cost_(rounder.cost_), run_(run), best_(best) {
    PerColumn moves{};
    for (Index j = 0; j < cost_.size; ++j) {
      targets_[j] = run.values[j] + run.carried[j] + fed_back(cost_, j, run.values);
      // Where the values would go if they needed no rounding.
      moves[j] = run.carried[j] - fed_back(cost_, j, moves.data());
      lowest_ = std::min(lowest_, run.values[j] + moves[j]);
      highest_ = std::max(highest_, run.values[j] + moves[j]);
    }
    to_relative_ = inverse(std::max(-lowest_, highest_));
  }

  // False where every cost overflowed.
  bool has_winner() const { return least_ < kInfinity; }

  void try_aims(std::size_t first) {
    std::array<Lines, kVectors> lines;
    for (std::size_t v = 0; v < kVectors; ++v) lines[v] = aimed(first + v * kLanes);
    if (first == 0) {
      lines[0].scale[0] = best_.scale.stored;
      lines[0].offset[0] = best_.offset.stored;
    }
    round(lines);
    for (std::size_t v = 0; v < kVectors; ++v) {
      const Residue residue = residue_of(v, lines[v]);
      offer(v, lines[v], residue.cost);
      const Lines fitted = refit(lines[v], residue);
      offer(v, fitted, residue_of(v, fitted).cost);
    }
  }

 private:
  static constexpr float kInfinity = std::numeric_limits<float>::infinity();

  // Sums weighted by the pivots, of products of terms (t), mixed levels (l) and offset terms (o).
  // Terms are relative to the peak, which keeps their squares within float's range.
  struct Residue {
    Floats cost{};
    Floats tl{};
    Floats to{};
    Floats ll{};
    Floats lo{};
    float oo = 0;
  };

  Floats stored_scale(Floats scale) const {
    return spec_.scales.nearest(scale * inverse(best_.scale.unit));
  }
  Floats stored_offset(Floats offset) const {
    return spec_.offsets.nearest(offset * inverse(best_.offset.unit));
  }

  Lines aimed(std::size_t first) const {
    const auto low = load<Floats>(&rounder_.aims_.lowest[first]);
    if (!spec_.has_offsets()) {
      const float depth = std::max(-lowest_, highest_);
      const bool flips = spec_.scales.grid.low < 0 && highest_ > -lowest_;
      return {stored_scale((flips ? depth : -depth) / low)};
    }
    const auto high = load<Floats>(&rounder_.aims_.highest[first]);
    const float bottom = spec_.offsets.grid.low < 0 ? lowest_ : std::min(lowest_, 0.F);
    const Floats scale = stored_scale((highest_ - bottom) / (high - low));
    return {scale,
            stored_offset((bottom + highest_ - best_.scale.unit * scale * (low + high)) / 2)};
  }

  void round(const std::array<Lines, kVectors>& lines) {
    const Numbers levels = spec_.levels;
    Batch multipliers;
    Batch offsets;
    for (std::size_t v = 0; v < kVectors; ++v) {
      multipliers[v] = inverse(best_.scale.unit * lines[v].scale);
      offsets[v] = best_.offset.unit * lines[v].offset;
    }
    const Floats* feedback = rounder_.feedback_.data();
    for (Index j = 0; j < cost_.size; ++j) {
      Batch sums{};
      for (Index i = 0; i < j; ++i, ++feedback) {
        for (std::size_t v = 0; v < kVectors; ++v) sums[v] += *feedback * levels_[i][v];
      }
#pragma GCC unroll 4
      for (std::size_t v = 0; v < kVectors; ++v) {
        const Floats target = targets_[j] - offsets[v] * rounder_.offset_terms_[j];
        levels_[j][v] = levels.nearest(target * multipliers[v] - sums[v]);
        mixed_[j][v] = sums[v] + levels_[j][v];
      }
    }
  }

  [[gnu::always_inline]] Residue residue_of(std::size_t v, const Lines& lines) const {
    const Floats scale = best_.scale.unit * lines.scale;
    const Floats offset = best_.offset.unit * lines.offset;
    Residue sums;
    for (Index j = 0; j < cost_.size; ++j) {
      const float pivot = cost_.pivots[j];
      const float o = rounder_.offset_terms_[j];
      const Floats l = mixed_[j][v];
      const Floats t = (targets_[j] - scale * l - offset * o) * to_relative_;
      sums.cost += pivot * t * t;
      sums.tl += pivot * t * l;
      sums.to += pivot * t * o;
      sums.ll += pivot * l * l;
      sums.lo += pivot * l * o;
      sums.oo += pivot * o * o;
    }
    return sums;
  }

  // A degenerate fit gives some storable line, which then loses.
  Lines refit(const Lines& lines, const Residue& sums) const {
    const Floats scale = best_.scale.unit * lines.scale;
    if (!spec_.has_offsets()) return {stored_scale(scale + sums.tl / sums.ll / to_relative_)};
    const Floats mean_level = sums.lo / sums.oo;
    const Floats turn = (sums.tl - sums.to * mean_level) / (sums.ll - sums.lo * mean_level);
    const Floats fitted = stored_scale(scale + turn / to_relative_);
    const Floats shift =
        sums.to / sums.oo / to_relative_ - (best_.scale.unit * fitted - scale) * mean_level;
    return {fitted, stored_offset(best_.offset.unit * lines.offset + shift)};
  }

  void offer(std::size_t v, const Lines& lines, Floats costs) {
    if (!gguf::any(costs < least_)) return;
    std::size_t winner = 0;
    for (std::size_t lane = 0; lane < kLanes; ++lane) {
      if (!(costs[lane] < least_)) continue;
      least_ = costs[lane];
      winner = lane;
    }
    best_.scale.stored = lines.scale[winner];
    best_.offset.stored = lines.offset[winner];
    for (Index j = 0; j < cost_.size; ++j) run_.levels[j] = levels_[j][v][winner];
  }

  const PartRounder& rounder_;
  const LevelSpec& spec_;
  const RunCost& cost_;
  const Run& run_;
  Scaling& best_;
  float least_ = kInfinity;
  float lowest_ = kInfinity;
  float highest_ = -kInfinity;
  float to_relative_;
  PerColumn targets_;
  std::array<Batch, kLongestRun> levels_;
  std::array<Batch, kLongestRun> mixed_;
};

PartRounder::PartRounder(const LevelSpec& spec) : spec_(spec), aims_(aims_for(spec)) {}

// Whole batches. The first aim gives way to the scaling that `round` is given.
PartRounder::Aims PartRounder::aims_for(const LevelSpec& spec) {
  const gguf::Grid grid = spec.levels.grid;
  Aims aims;
  if (spec.has_offsets()) {
    constexpr int kAtEachEnd = 8;
    const float unused = std::min(0.06F * grid.high, 1.2F);
    std::vector<float> margins;
    append_range(margins, -0.8F, unused, kAtEachEnd);
    for (const float below : margins) {
      for (const float above : margins) {
        aims.lowest.push_back(grid.low + below);
        aims.highest.push_back(grid.high - above);
      }
    }
  } else if (spec.levels.are_floats()) {
    append_range(aims.lowest, 1.35F * grid.low, 0.5F * grid.low, kBatch);
  } else {
    const float gap = grid.is_non_linear ? 16 : 1;  // Between levels, on average.
    const float unused = std::min(-0.25F * grid.low, 5 * gap);
    append_range(aims.lowest, grid.low - 1.5F * gap, grid.low + unused, 2 * kBatch);
    if (spec.scales.grid.low < 0 && grid.high != -grid.low) {
      append_range(aims.lowest, grid.high + gap, grid.high - unused / 2, kBatch);
    }
  }
  return aims;
}

void PartRounder::begin(const RunCost& cost) {
  cost_ = cost;
  Floats* next = feedback_.data();
  for (Index j = 0; j < cost.size; ++j) {
    const std::span row(cost.feedback(j), j);
    next = std::ranges::transform(row, next, splat).out;
    offset_terms_[j] = std::accumulate(row.begin(), row.end(), 1.F);
  }
}

void PartRounder::round(const Run& run, Scaling& scaling) const {
  Contest contest(*this, run, scaling);
  for (std::size_t first = 0; first < aims_.lowest.size(); first += kBatch) contest.try_aims(first);
  if (contest.has_winner()) return;
  for (Index j = 0; j < cost_.size; ++j) {
    const float value = run.values[j] - scaling.offset.value();
    run.levels[j] = spec_.levels.nearest(value * inverse(scaling.scale.value()));
  }
}

}  // namespace nybble
