#pragma once

#include <bit>

#include "core/integers.h"
#include "formats/gguf/grid.h"

// Every format but the palettes, as the searches see it: value = scale * level + offset, where a
// part of a row shares the scale and the offset.
namespace nybble {

using gguf::Floats;
using gguf::Ints;
using gguf::kLanes;

/// The numbers that a field can hold: those of `grid`, or floats between its ends.
struct Numbers {
  static constexpr int kOfGrid = -1;

  bool are_floats() const { return mantissa_bits != kOfGrid; }

  /// NaN gives the lowest.
  Floats nearest(Floats x) const {
    if (!are_floats()) return grid.nearest(x);
    x = gguf::min(gguf::max(x, gguf::splat(grid.low)), gguf::splat(grid.high));
    const int last_place = 1 << (23 - mantissa_bits);
    const Ints normal = (std::bit_cast<Ints>(x) + last_place / 2) & -last_place;
    const float rounder = least_step * 0x1.8p23F;
    const float least_normal = least_step * static_cast<float>(1 << mantissa_bits);
    return gguf::abs(x) < least_normal ? (x + rounder) - rounder : std::bit_cast<Floats>(normal);
  }

  float nearest(float x) const { return nearest(gguf::splat(x))[0]; }

  gguf::Grid grid{};
  int mantissa_bits = kOfGrid;
  float least_step = 0;  ///< Between subnormal floats.
};

inline constexpr Numbers kFloat16Numbers{{-65504, 65504}, 10, 0x1p-24F};

/// A part's scale or offset: its own stored number, times a unit that it may share with others.
struct Coefficient {
  float value() const { return unit * stored; }

  float stored = 0;
  float unit = 1;
};

struct Scaling {
  Coefficient scale;
  Coefficient offset;
};

/// What a format can store.
struct LevelSpec {
  bool has_offsets() const { return offsets.grid.high != 0; }

  Index part_size;  ///< The last part of a row may be shorter.
  Numbers levels;
  Numbers scales;
  Numbers offsets{};
  bool parts_span_rows = false;
};

}  // namespace nybble
