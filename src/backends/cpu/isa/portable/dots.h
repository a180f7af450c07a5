#pragma once

#include "backends/cpu/isa/integer/lane_dots.h"

namespace nybble::cpu::portable {

inline constexpr Tile kBlockTile{.rows = 2, .panels = 1, .chunk_steps = 32};

using Instruction = ShortProducts;

constexpr int dot_limit(int /*largest_code*/) { return 255; }

template <int kLimit>
using Dots = WideDots<Instruction, kLimit>;

template <class Sums, Index kRows, Index kVectors>
using TileDots = LaneTile<Sums, kRows, kVectors>;

}  // namespace nybble::cpu::portable
