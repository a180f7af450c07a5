#pragma once

#include "backends/cpu/isa/integer/lane_dots.h"

namespace nybble::cpu::avx512 {

// A tile's panels come from the second-level cache.
inline constexpr Tile kBlockTile{.rows = 6, .panels = 4, .chunk_steps = 80, .block_rows = 1024};

#ifdef NYBBLE_EMULATE_VNNI
using Instruction = ShortProducts;
#else
struct Instruction {
  static constexpr bool kIsSigned = false;

  [[gnu::always_inline]] static Words add(Words sums, Words left, Words right) {
    // In assembly, because GCC 12 copies the sums to another register around the intrinsic.
    asm("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(left), "v"(right));
    return sums;
  }
};
#endif

constexpr int dot_limit(int /*largest_code*/) { return 255; }

template <int kLimit>
using Dots = WideDots<Instruction, kLimit>;

template <class Sums, Index kRows, Index kVectors>
using TileDots = LaneTile<Sums, kRows, kVectors>;

}  // namespace nybble::cpu::avx512
