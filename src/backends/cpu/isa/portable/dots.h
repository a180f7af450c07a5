#pragma once

#include "backends/cpu/isa/words.h"

namespace nybble::cpu::portable {

inline constexpr Tile kBlockTile{.rows = 2, .panels = 1, .chunk_steps = 32};

constexpr int dot_limit(int /*largest_code*/) { return 255; }

/// One product of a code and an activation fits 16 bits, which every processor multiplies quickly.
template <int kLimit>
class Dots {
 public:
  void start(std::int32_t offsets) { sums_ = Ints{} + offsets; }

  void add(Index /*group*/, Words codes, Words activations) {
    const auto weights = bits_as<UnsignedShorts>(codes);
    const auto even = bits_as<Shorts>(bits_as<UnsignedShorts>(activations) << 8) >> 8;
    add_halves(bits_as<Shorts>(weights & 255) * even);
    add_halves(bits_as<Shorts>(weights >> 8) * (bits_as<Shorts>(activations) >> 8));
  }

  Words total(Index /*groups*/, std::int32_t /*offsets*/) const { return bits_as<Words>(sums_); }

 private:
  using Shorts [[gnu::vector_size(sizeof(Words))]] = std::int16_t;
  using UnsignedShorts [[gnu::vector_size(sizeof(Words))]] = std::uint16_t;

  void add_halves(Shorts products) {
    sums_ +=
        (bits_as<Ints>(bits_as<Words>(products) << 16) >> 16) + (bits_as<Ints>(products) >> 16);
  }

  Ints sums_;
};

}  // namespace nybble::cpu::portable
