#pragma once

#include <array>

#include "backends/cuda/kernels/launch.cuh"

namespace nybble::cuda {

/// The levels that 4-bit codes stand for, as a table that stays in registers.
class LevelTable {
 public:
  constexpr explicit LevelTable(const std::array<std::int8_t, 16>& levels) {
    for (int i = 0; i < 16; ++i) words_[i / 4] |= (levels[i] & 0xFFU) << i % 4 * 8;
  }

  /// Those of the lowest four nibbles, a byte each.
  __device__ std::uint32_t of_nibbles(std::uint32_t codes) const {
    const std::uint32_t low = pick_bytes(words_[0], words_[1], codes & 0x7777);
    const std::uint32_t high = pick_bytes(words_[2], words_[3], codes & 0x7777);
    return pick_bytes(low, high, 0x3210 | (codes & 0x8888) >> 1);
  }

  /// Those of four codes that have a byte each.
  __device__ std::uint32_t of_bytes(std::uint32_t codes) const {
    return of_nibbles(pick_bytes(codes | codes >> 4, 0, 0x4420));
  }

 private:
  Words<4> words_{};
};

}  // namespace nybble::cuda
