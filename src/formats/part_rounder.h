#pragma once

#include <array>
#include <vector>

#include "formats/levels.h"

namespace nybble {

/// The most values that are rounded together.
inline constexpr Index kLongestRun = 32;

/// What errors cost in a run of columns, in the order of rounding. With e = value - stored value:
///   term[j] = carried[j] + e[j] + the sum over i < j of feedback(j)[i] * e[i]
///   cost    = the sum over j of pivots[j] * term[j]^2
/// `carried` is the same sum of feedback over the columns of earlier runs.
struct RunCost {
  const float* feedback(Index j) const { return corner + j * stride; }

  Index size;
  const float* pivots;
  const float* corner;
  Index stride;
};

/// One row's share of a run.
struct Run {
  const float* values;
  const float* carried;
  float* levels;  ///< The result.
};

/// Rounds each value in turn to the level that cancels most of its term, under its own scaling.
void round_run(const Numbers& levels, const RunCost& cost, const Run& run, const Scaling* scalings);

/// Does that to a run that is one part, under many scalings, and keeps the one that costs least.
///
/// A scale chosen beforehand fits values that compensation then moves. Here it is judged by the
/// roundings that it really leads to. Each lane holds one trial.
class PartRounder {
 public:
  explicit PartRounder(const LevelSpec& spec);

  /// Sets the columns of the calls of `round` that follow.
  void begin(const RunCost& cost);

  /// `scaling` is the first to be tried, and becomes the best. Its units stay.
  void round(const Run& run, Scaling& scaling) const;

 private:
  /// The levels on which a trial puts the ends of the values, or without offsets the peak.
  struct Aims {
    std::vector<float> lowest;
    std::vector<float> highest;
  };
  class Contest;

  static Aims aims_for(const LevelSpec& spec);

  LevelSpec spec_;
  Aims aims_;
  RunCost cost_{};
  std::array<Floats, kLongestRun*(kLongestRun - 1) / 2> feedback_{};  // Row after row.
  std::array<float, kLongestRun> offset_terms_{};  // What an offset of 1 takes from each term.
};

}  // namespace nybble
