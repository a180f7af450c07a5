#pragma once

#include <array>
#include <cstdint>

#include "formats/gguf/lanes.h"
#include "formats/gguf/non_linear.h"

namespace nybble::gguf {

/// The levels that a scale multiplies: the integers from `low` to `high`, or kNonLinear. A code
/// numbers them from 0.
struct Grid {
  /// The level nearest to `x`. Ties go to even, or upward in kNonLinear. NaN gives `low`.
  Floats nearest(Floats x) const {
    if (is_non_linear) return look_up<Floats>(kLevelOfCell, x);
    // Adding this rounds to an integer, for which a baseline x86 has no instruction.
    constexpr float kRounder = 0x1.8p23F;
    return (clamp(x) + kRounder) - kRounder;
  }

  float nearest(float x) const { return nearest(splat(x))[0]; }

  Ints nearest_code(Floats x) const {
    return is_non_linear ? look_up<Ints>(kCodeOfCell, x) : truncate(nearest(x) - low);
  }

  float low;
  float high;
  bool is_non_linear = false;

 private:
  // Midpoints of kNonLinear are multiples of a half, so floor(2 x) decides the nearest level.
  static constexpr int kFirstCell = 2 * kNonLinear.front();
  static constexpr int kCells = 2 * kNonLinear.back() - kFirstCell + 1;

  static constexpr auto kCodeOfCell = [] {
    std::array<std::uint8_t, kCells> codes{};
    for (int cell = 0; cell < kCells; ++cell) {
      for (std::size_t i = 1; i < kNonLinear.size(); ++i) {
        if (kFirstCell + cell >= kNonLinear[i - 1] + kNonLinear[i]) codes[cell] = i;
      }
    }
    return codes;
  }();

  static constexpr auto kLevelOfCell = [] {
    std::array<float, kCells> levels{};
    for (int cell = 0; cell < kCells; ++cell) levels[cell] = kNonLinear[kCodeOfCell[cell]];
    return levels;
  }();

  Floats clamp(Floats x) const { return min(max(x, splat(low)), splat(high)); }

  template <class Vector, class Table>
  Vector look_up(const Table& table, Floats x) const {
    const Floats doubled = 2 * clamp(x);
    const Ints whole = truncate(doubled);
    // A comparison gives -1 where truncation went up.
    const Ints cell = whole + (__builtin_convertvector(whole, Floats) > doubled) - kFirstCell;
    return Vector{table[cell[0]], table[cell[1]], table[cell[2]], table[cell[3]]};
  }
};

inline constexpr Grid kNonLinearGrid = {kNonLinear.front(), kNonLinear.back(), true};

constexpr Grid unsigned_grid(int bits) { return {0, static_cast<float>((1 << bits) - 1)}; }

constexpr Grid signed_grid(int bits) {
  const auto half = static_cast<float>(1 << (bits - 1));
  return {-half, half - 1};
}

}  // namespace nybble::gguf
