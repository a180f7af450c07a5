#pragma once

#include "backends/cpu/isa/dotprod/signed_dots.h"

namespace nybble::cpu::i8mm {

/// As LaneTile, on smmla, which multiplies two rows by two outputs over eight of K. A vector of
/// sums is {row 0 by output 0, 0 by 1, 1 by 0, 1 by 1}. An odd last row is paired with itself.
template <class Dots, Index kRows, Index kVectors>
class TileDots {
 public:
  static constexpr Index kGroups = 2;

  /// Vector v of the first group gets both groups of its first two outputs, and that of the second
  /// the other two.
  static void arrange(Words* codes) {
    for (Index v = 0; v < kPanelVectors; ++v) {
      const Words first = codes[v];
      const Words second = codes[kPanelVectors + v];
      codes[v] = __builtin_shufflevector(first, second, 0, 4, 1, 5);
      codes[kPanelVectors + v] = __builtin_shufflevector(first, second, 2, 6, 3, 7);
    }
  }

  template <class Offsets>
  [[gnu::always_inline]] void start(const Offsets& offsets_of_row) {
    NYBBLE_UNROLL
    for (Index pair = 0; pair < kPairs; ++pair) {
      const std::int32_t upper = Dots::kNeedsOffsets ? offsets_of_row(2 * pair) : 0;
      const std::int32_t lower = Dots::kNeedsOffsets ? offsets_of_row(lower_row(pair)) : 0;
      NYBBLE_UNROLL
      for (int32x4_t& sums : sums_[pair]) sums = int32x4_t{upper, upper, lower, lower};
    }
  }

  template <class Codes, class Activations>
  [[gnu::always_inline]] void add(Index /*group*/, const Codes& codes,
                                  const Activations& activations) {
    int8x16_t rows[kPairs];
    NYBBLE_UNROLL
    for (Index pair = 0; pair < kPairs; ++pair) {
      rows[pair] =
          vcombine_s8(vld1_s8(activations(2 * pair)), vld1_s8(activations(lower_row(pair))));
    }
    NYBBLE_UNROLL
    for (Index i = 0; i < 2 * kVectors; ++i) {
      const Index v = i / 2;
      const auto outputs =
          bits_as<int8x16_t>(codes(v / kPanelVectors)[i % 2 * kPanelVectors + v % kPanelVectors]);
      NYBBLE_UNROLL
      for (Index pair = 0; pair < kPairs; ++pair)
        sums_[pair][i] = vmmlaq_s32(sums_[pair][i], rows[pair], outputs);
    }
  }

  [[gnu::always_inline]] Words total(Index row, Index vector, Index /*groups*/,
                                     std::int32_t /*offsets*/) const {
    const auto left = bits_as<Words>(sums_[row / 2][2 * vector]);
    const auto right = bits_as<Words>(sums_[row / 2][2 * vector + 1]);
    return row % 2 == 0 ? __builtin_shufflevector(left, right, 0, 1, 4, 5)
                        : __builtin_shufflevector(left, right, 2, 3, 6, 7);
  }

 private:
  static constexpr Index kPairs = (kRows + 1) / 2;
  static constexpr Index lower_row(Index pair) {
    return 2 * pair + 1 < kRows ? 2 * pair + 1 : 2 * pair;
  }

  int32x4_t sums_[kPairs][2 * kVectors];
};

}  // namespace nybble::cpu::i8mm
