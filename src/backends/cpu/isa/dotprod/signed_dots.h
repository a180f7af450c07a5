#pragma once

#include <arm_neon.h>

#include "backends/cpu/isa/integer/lane_dots.h"

// Arm's sdot, which i8mm keeps for single rows.
namespace nybble::cpu::NYBBLE_ISA {

inline constexpr Tile kBlockTile{.rows = 6, .panels = 1, .chunk_steps = 32};

struct Instruction {
  static constexpr bool kIsSigned = true;

  [[gnu::always_inline]] static Words add(Words sums, Words left, Words right) {
    return bits_as<Words>(
        vdotq_s32(bits_as<int32x4_t>(sums), bits_as<int8x16_t>(left), bits_as<int8x16_t>(right)));
  }
};

constexpr int dot_limit(int largest_code) { return largest_code < 128 ? 127 : 255; }

template <int kLimit>
using Dots = WideDots<Instruction, kLimit>;

}  // namespace nybble::cpu::NYBBLE_ISA
