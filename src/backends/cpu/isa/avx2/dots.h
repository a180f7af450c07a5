#pragma once

#include "backends/cpu/isa/avx2/integers.h"
#include "backends/cpu/isa/words.h"

namespace nybble::cpu::avx2 {

inline constexpr Tile kBlockTile{.rows = 4, .panels = 1, .chunk_steps = 32};

constexpr int dot_limit(int largest_code) {
  for (const int limit : {15, 31, 63}) {
    if (largest_code <= limit) return limit;
  }
  return 255;
}

/// vpmaddubsw gives 16-bit sums of pairs, which are added for as many groups as cannot overflow.
/// Codes of 8 bits would saturate it. They have an offset of 128, so they are taken as signed, with
/// their sign moved onto the activations.
template <int kLimit>
class Dots {
 public:
  [[gnu::always_inline]] void start(std::int32_t /*offsets*/) {}

  [[gnu::always_inline]] void add(Index group, Words codes, Words activations) {
    auto left = bits_as<__m256i>(kIsSigned ? codes ^ 128 * kEachByte : codes);
    auto right = bits_as<__m256i>(activations);
    if constexpr (kIsSigned) {
      right = _mm256_sign_epi8(right, left);
      left = _mm256_abs_epi8(left);
    }
    const __m256i products = _mm256_maddubs_epi16(left, right);
    pairs_ = group % kRun == 0 ? products : _mm256_add_epi16(pairs_, products);
    // Or GCC reorders the additions into a tree that does not fit the registers.
    asm volatile("" : "+x"(pairs_));
    if ((group + 1) % kRun != 0) return;
    sums_ = group < kRun ? add_pairs(pairs_) : _mm256_add_epi32(sums_, add_pairs(pairs_));
    asm volatile("" : "+x"(sums_));
  }

  [[gnu::always_inline]] Words total(Index groups, std::int32_t offsets) const {
    const auto sums = bits_as<Words>(groups < kRun ? add_pairs(pairs_) : sums_);
    return kIsSigned ? sums : sums + static_cast<std::uint32_t>(offsets);
  }

 private:
  static constexpr bool kIsSigned = kLimit == 255;
  static constexpr Index kRun = kIsSigned ? 1 : 128 / (kLimit + 1);

  __m256i pairs_{};
  __m256i sums_{};
};

}  // namespace nybble::cpu::avx2
