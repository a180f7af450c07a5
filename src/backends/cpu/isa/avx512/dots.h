#pragma once

#include "backends/cpu/isa/avx512/words.h"
#include "backends/cpu/isa/words.h"

namespace nybble::cpu::avx512 {

// A tile's panels come from the second-level cache.
inline constexpr Tile kBlockTile{.rows = 6, .panels = 4, .chunk_steps = 80, .block_rows = 1024};

constexpr int dot_limit(int /*largest_code*/) { return 255; }

/// vpdpbusd adds in 32 bits, and so takes any code.
template <int kLimit>
class Dots {
 public:
  [[gnu::always_inline]] void start(std::int32_t offsets) { sums_ = _mm512_set1_epi32(offsets); }

  [[gnu::always_inline]] void add(Index /*group*/, Words codes, Words activations) {
    sums_ = add_dots(sums_, bits_as<__m512i>(codes), bits_as<__m512i>(activations));
  }

  [[gnu::always_inline]] Words total(Index /*groups*/, std::int32_t /*offsets*/) const {
    return bits_as<Words>(sums_);
  }

 private:
  __m512i sums_;
};

}  // namespace nybble::cpu::avx512
