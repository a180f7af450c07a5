#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "formats/gguf/grid.h"
#include "formats/gguf/lanes.h"

// The searches for a sub-block's scale. Each tries several roundings, refits the scale to each by
// weighted least squares, and keeps the best. Lanes run across sub-blocks, so every sum has ggml's
// order; with ggml's weights and trials, the bytes are ggml's too.
namespace nybble::gguf {

/// A peak below this is fitted as zero.
inline constexpr float kNegligible = 1e-15F;

/// Something for each value of four sub-blocks: element i holds their i-th, one in each lane.
using Interleaved = std::array<Floats, 32>;

/// The first four sub-blocks of `size` values. Those past the end of `values` are zeros.
Interleaved interleave(std::span<const float> values, std::size_t size);

/// Four sub-blocks, and what an error in each value costs.
struct Parts {
  /// Weights each value by its square.
  Parts(std::span<const float> values, std::size_t part_size);

  Floats lowest() const;
  Floats highest() const;
  /// The first value of the largest magnitude, with its sign.
  Floats peak() const;

  std::size_t size;
  Interleaved x;
  Interleaved weights;
};

/// value = scale * level + offset.
struct Line {
  void take(Ints where, const Line& other) {
    scale = where ? other.scale : scale;
    offset = where ? other.offset : offset;
  }

  Floats scale{};
  Floats offset{};
};

struct Fit {
  Line line;
  Interleaved levels;
};

/// The weighted sums from which a least-squares line through (level, value) follows.
struct Sums {
  /// Positive where the levels determine a line.
  Floats determinant() const { return weight * energy - level * level; }
  Line line(bool allows_positive_offset) const;

  Floats weight{};
  Floats value{};
  Floats level{};
  Floats energy{};       ///< Of levels.
  Floats correlation{};  ///< Of levels with values.
};

/// The sums for the levels nearest to the values on `line`.
Sums sums_on(const Parts& parts, Grid grid, const Line& line);

/// The weighted squared error of those levels.
Floats error_on(const Parts& parts, Grid grid, const Line& line);

struct AffineSearch {
  Grid grid;
  /// Trial t maps the range of the values to grid.high + first_stretch + t * stretch_step.
  float first_stretch;
  float stretch_step;
  int trials;
  bool absolute_error = false;  ///< Minimizes |error|, and not its square.
  bool allows_positive_offset = false;
};

/// Fits a scale and an offset, starting from the offset `origin`.
Fit fit_affine(const Parts& parts, const AffineSearch& search, Floats origin);

/// Fits a scale alone. The first trial multiplies the values by `first_multiplier`; the others map
/// the peak to each of `peak_levels`.
Fit fit_scale(const Parts& parts, Grid grid, Floats first_multiplier,
              std::span<const float> peak_levels);

/// Fits a scale alone, by one rounding and then coordinate descent. `grid` is uniform.
Fit fit_scale_by_descent(const Parts& parts, Grid grid);

}  // namespace nybble::gguf
