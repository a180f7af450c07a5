#pragma once

#include "backends/cpu/isa/words.h"

// Exact dot products of unsigned codes and signed activations, four of K to a lane. Each
// instruction set's dots.h gives these, mostly from the parts below:
//
//   kBlockTile          the size of the register tile;
//   Instruction         `add(sums, left, right)`, whose left bytes are signed if `kIsSigned`;
//   Dots<limit>         one vector of sums, for codes up to `dot_limit(largest code)`;
//   TileDots<Dots, ..>  those of a whole tile.
//
// A sum starts from `offsets`: minus the codes' offset times the sum of the activations.
namespace nybble::cpu::NYBBLE_ISA {

/// For a processor without the instruction. One product fits 16 bits, which all multiply quickly.
struct ShortProducts {
  static constexpr bool kIsSigned = false;

  [[gnu::always_inline]] static Words add(Words sums, Words left, Words right) {
    using Signed [[gnu::vector_size(sizeof(Words))]] = std::int16_t;
    const auto codes = bits_as<Shorts>(left);
    const Signed even =
        bits_as<Signed>(codes & 255) * (bits_as<Signed>(bits_as<Shorts>(right) << 8) >> 8);
    const Signed odd = bits_as<Signed>(codes >> 8) * (bits_as<Signed>(right) >> 8);
    return sums + halves_added(bits_as<Words>(even)) + halves_added(bits_as<Words>(odd));
  }

  [[gnu::always_inline]] static Words halves_added(Words pairs) {
    return bits_as<Words>((bits_as<Ints>(pairs << 16) >> 16) + (bits_as<Ints>(pairs) >> 16));
  }
};

/// Sums in 32 bits, which take any code and any activation. Codes of 8 bits have an offset of 128,
/// so a signed instruction takes their true values instead.
template <class Instruction, int kLimit>
class WideDots {
 public:
  static constexpr bool kNeedsOffsets = !Instruction::kIsSigned || kLimit < 128;

  /// What `add` takes for these codes.
  [[gnu::always_inline]] static Words prepared(Words codes) {
    return kNeedsOffsets ? codes : codes ^ 128 * kEachByte;
  }

  [[gnu::always_inline]] void start(std::int32_t offsets) {
    sums_ = Words{} + static_cast<std::uint32_t>(kNeedsOffsets ? offsets : 0);
  }

  [[gnu::always_inline]] void add(Index /*group*/, Words codes, Words activations) {
    sums_ = Instruction::add(sums_, codes, activations);
  }

  [[gnu::always_inline]] Words total(Index /*groups*/, std::int32_t /*offsets*/) const {
    return sums_;
  }

 private:
  Words sums_;
};

/// A tile in which each row has its own vectors of sums.
template <class Dots, Index kRows, Index kVectors>
class LaneTile {
 public:
  /// How many groups of four `add` takes at a time.
  static constexpr Index kGroups = 1;

  /// Reorders that many groups of a panel, [group][kPanelVectors], as `add` takes them.
  static void arrange(Words* /*codes*/) {}

  template <class Offsets>
  [[gnu::always_inline]] void start(const Offsets& offsets_of_row) {
    NYBBLE_UNROLL
    for (Index i = 0; i < kRows * kVectors; ++i) dots_[i].start(offsets_of_row(i / kVectors));
  }

  /// `codes(panel)` and `activations(row)` point to the groups. `group` counts from `start`.
  template <class Codes, class Activations>
  [[gnu::always_inline]] void add(Index group, const Codes& codes, const Activations& activations) {
    NYBBLE_UNROLL
    for (Index i = 0; i < kRows * kVectors; ++i) {
      dots_[i].add(group, codes(i % kVectors / kPanelVectors)[i % kPanelVectors],
                   every_lane(activations(i / kVectors)));
    }
  }

  [[gnu::always_inline]] Words total(Index row, Index vector, Index groups,
                                     std::int32_t offsets) const {
    return dots_[row * kVectors + vector].total(groups, offsets);
  }

 private:
  Dots dots_[kRows * kVectors];
};

}  // namespace nybble::cpu::NYBBLE_ISA
