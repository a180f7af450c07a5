#pragma once

#include "backends/cpu/isa/avx2/integers.h"
#include "backends/cpu/isa/integer/lane_dots.h"

namespace nybble::cpu::avx2 {

inline constexpr Tile kBlockTile{.rows = 4, .panels = 1, .chunk_steps = 32};

/// Wrong for a right byte of -128, so whole int8 products have a method of their own.
struct Instruction {
  static constexpr bool kIsSigned = true;

  [[gnu::always_inline]] static __m256i pairs(Words left, Words right) {
    const auto codes = bits_as<__m256i>(left);
    return _mm256_maddubs_epi16(_mm256_abs_epi8(codes),
                                _mm256_sign_epi8(bits_as<__m256i>(right), codes));
  }

  [[gnu::always_inline]] static Words add(Words sums, Words left, Words right) {
    return sums + bits_as<Words>(add_pairs(pairs(left, right)));
  }

  /// For left bytes from 0 to 127.
  [[gnu::always_inline]] static Words add_positive(Words sums, Words left, Words right) {
    return sums + bits_as<Words>(add_pairs(
                      _mm256_maddubs_epi16(bits_as<__m256i>(left), bits_as<__m256i>(right))));
  }
};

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
  static constexpr bool kNeedsOffsets = kLimit != 255;

  [[gnu::always_inline]] static Words prepared(Words codes) {
    return kNeedsOffsets ? codes : codes ^ 128 * kEachByte;
  }

  [[gnu::always_inline]] void start(std::int32_t /*offsets*/) {}

  [[gnu::always_inline]] void add(Index group, Words codes, Words activations) {
    const __m256i products =
        kNeedsOffsets ? _mm256_maddubs_epi16(bits_as<__m256i>(codes), bits_as<__m256i>(activations))
                      : Instruction::pairs(codes, activations);
    pairs_ = settled(group % kRun == 0 ? products : _mm256_add_epi16(pairs_, products));
    if ((group + 1) % kRun != 0) return;
    sums_ = settled(group < kRun ? add_pairs(pairs_) : _mm256_add_epi32(sums_, add_pairs(pairs_)));
  }

  [[gnu::always_inline]] Words total(Index groups, std::int32_t offsets) const {
    const auto sums = bits_as<Words>(groups < kRun ? add_pairs(pairs_) : sums_);
    return kNeedsOffsets ? sums + static_cast<std::uint32_t>(offsets) : sums;
  }

 private:
  static constexpr Index kRun = kNeedsOffsets ? 128 / (kLimit + 1) : 1;

  // Stops GCC from reordering the additions into a tree that does not fit the registers. It takes
  // a copy, because an object whose member is an operand stays in memory.
  [[gnu::always_inline]] static __m256i settled(__m256i sums) {
    asm volatile("" : "+x"(sums));
    return sums;
  }

  __m256i pairs_{};
  __m256i sums_{};
};

template <class Sums, Index kRows, Index kVectors>
using TileDots = LaneTile<Sums, kRows, kVectors>;

}  // namespace nybble::cpu::avx2
