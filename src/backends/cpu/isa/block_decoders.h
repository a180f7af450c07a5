#pragma once

#include "backends/cpu/isa/words.h"
#include "backends/cpu/packed_blocks.h"
#include "formats/gguf/grid.h"

// Each format whose values are small integers times a scale, as the products read it:
//
//   value = (code - offset) * unit * scale + min
//
// A decoder has a packed `Step` of `kParts` parts, each of kBlock values, and gives a vector of
// outputs' `codes` (four values of K in each lane) and `factors` for any part.
namespace nybble::cpu::NYBBLE_ISA {

struct CodeTraits {
  int largest;  ///< Of the codes, which are unsigned.
  int offset;
  Index pieces = 1;  ///< How many runs of a part have factors of their own.
  bool has_mins = false;
  float unit = 1;
  /// Whether groups 2i and 2i + 1 hold the even and the odd values of eight, and not four each.
  bool is_paired = false;
};

struct Factors {
  Floats scale;
  Floats min{};
};

/// One vector of outputs of a step.
template <class Step>
struct Lanes {
  Words word(Index i) const { return load_words(step.words[i] + first); }
  Words byte(Index i) const { return word(i / 4) >> (8 * (i % 4)) & 255; }
  Floats half(Index i) const { return load(step.halves[i] + first); }

  /// Fields `i` to `i` + 3 of those that start at `first_word`, one in each byte. The first
  /// `kGroup` fields of `kBits` bits fill the lowest bits of as many bytes, the next the bits
  /// above, and so on.
  template <int kBits, Index kGroup>
  Words fields(Index first_word, Index i) const {
    constexpr Index kPlanes = 8 / kBits;
    const Index at = i / (kGroup * kPlanes) * kGroup + i % kGroup;
    return word(first_word + at / 4) >> (i / kGroup % kPlanes * kBits) &
           ((1 << kBits) - 1) * kEachByte;
  }

  /// The word of scales that serves this step, if they lie apart.
  Words scales() const {
    const Index at = (place() >> outer.log_steps) - outer.first_word;
    return load_words(outer.words + (panel * outer.panel_words + at) * kPanel + first);
  }
  /// Of the step, in its row.
  Index place() const { return outer.first_step + index; }

  const Step& step;
  Index first;  ///< Of the lanes.
  const OuterScales& outer;
  /// Among the panels and steps that `outer` covers.
  Index panel;
  Index index;
};

// In `codes`, `i` is the place in the step of the group's first value. In `factors`, `j` counts the
// step's pieces.

template <int kBits, bool kHasMins>
struct SmallBlocks {
  using Step = BlockStep<kHasMins ? 2 : 1, kBits>;
  static constexpr Index kParts = 1;
  static constexpr CodeTraits kTraits{(1 << kBits) - 1, kHasMins ? 0 : 1 << (kBits - 1), 1,
                                      kHasMins};

  static Words codes(const Lanes<Step>& w, Index i) {
    if constexpr (kBits == 8) return w.word(i / 4) ^ 128 * kEachByte;
    const Words low = w.template fields<4, 16>(kBits - 4, i);
    if constexpr (kBits == 4) return low;
    // The product moves each of four bits to bit 4 of a byte of its own.
    return low | ((w.word(0) >> i & 15) * 0x0204'0810 & 16 * kEachByte);
  }
  static Factors factors(const Lanes<Step>& w, Index /*j*/) {
    return {w.half(0), kHasMins ? w.half(kHasMins ? 1 : 0) : Floats()};
  }
};

struct Q2K {
  using Step = BlockStep<2, 20>;
  static constexpr Index kParts = 8;
  static constexpr CodeTraits kTraits{3, 0, 2, true};

  static Words codes(const Lanes<Step>& w, Index i) { return w.fields<2, 32>(4, i); }
  static Factors factors(const Lanes<Step>& w, Index j) {
    return {w.half(0) * as_floats(w.byte(j) & 15), -w.half(1) * as_floats(w.byte(j) >> 4)};
  }
};

struct Q3K {
  using Step = BlockStep<1, 27>;
  static constexpr Index kParts = 8;
  static constexpr CodeTraits kTraits{7, 4, 2};

  static Words codes(const Lanes<Step>& w, Index i) {
    return w.fields<2, 32>(8, i) | w.fields<1, 32>(0, i) << 2;
  }
  static Factors factors(const Lanes<Step>& w, Index j) {
    const Words four = w.fields<4, 8>(24, j / 4 * 4) | w.fields<2, 4>(26, j / 4 * 4) << 4;
    return {w.half(0) * as_floats((four >> (8 * (j % 4)) & 255) - 32)};
  }
};

template <int kBits>
struct Q45K {
  using Step = BlockStep<2, 3 + 8 * kBits>;
  static constexpr Index kParts = 8;
  static constexpr CodeTraits kTraits{(1 << kBits) - 1, 0, 1, true};

  static Words codes(const Lanes<Step>& w, Index i) {
    if constexpr (kBits == 4) return w.template fields<4, 32>(3, i);
    return w.template fields<4, 32>(11, i) | w.template fields<1, 32>(3, i) << 4;
  }
  static Factors factors(const Lanes<Step>& w, Index j) {
    // The first four of each have six bits of a byte, and the last four take the bits left over.
    const auto six_bits = [&](Index which) NYBBLE_INLINE {
      const Words four = j < 4 ? w.word(which)
                               : (w.word(2) >> (4 * which) & 15 * kEachByte) |
                                     (w.word(which) >> 2 & 48 * kEachByte);
      return as_floats(four >> (8 * (j % 4)) & 63);
    };
    return {w.half(0) * six_bits(0), -w.half(1) * six_bits(1)};
  }
};

struct Q6K {
  using Step = BlockStep<1, 52>;
  static constexpr Index kParts = 8;
  static constexpr CodeTraits kTraits{63, 32, 2};

  static Words codes(const Lanes<Step>& w, Index i) {
    return w.fields<4, 64>(0, i) | w.fields<2, 32>(32, i) << 4;
  }
  static Factors factors(const Lanes<Step>& w, Index j) {
    return {w.half(0) * as_floats(signed_byte(w.word(48 + j / 4), j % 4))};
  }
};

struct NonLinearLevels {
  constexpr NonLinearLevels() {
    for (Index i = 0; i < 16; ++i) codes[i] = static_cast<std::uint8_t>(gguf::kNonLinear[i] + 128);
  }
  std::uint8_t codes[16]{};
};

inline constexpr NonLinearLevels kNonLinearLevels;

struct Iq4Nl {
  using Step = BlockStep<1, 4>;
  static constexpr Index kParts = 1;
  static constexpr CodeTraits kTraits{255, 128};

  static Words codes(const Lanes<Step>& w, Index i) {
    return look_up(kNonLinearLevels.codes, w.fields<4, 16>(0, i));
  }
  static Factors factors(const Lanes<Step>& w, Index /*j*/) { return {w.half(0)}; }
};

struct Iq4Xs {
  using Step = BlockStep<2, 33>;
  static constexpr Index kParts = 8;
  static constexpr CodeTraits kTraits{255, 128};

  static Words codes(const Lanes<Step>& w, Index i) {
    return look_up(kNonLinearLevels.codes, w.fields<4, 16>(1, i));
  }
  static Factors factors(const Lanes<Step>& w, Index j) {
    const Words high = widen(w.step.halves[1] + w.first);
    return {w.half(0) * as_floats(((w.word(0) >> (4 * j) & 15) | (high >> (2 * j) & 3) << 4) - 32)};
  }
};

/// Of codes that lie two to a byte, in the order of K.
template <class Step>
Words paired_nibbles(const Lanes<Step>& w, Index i) {
  return w.word(i / 8) >> (i % 8) & 15 * kEachByte;
}

/// Twice the values of E2M1, plus 12.
inline constexpr std::uint8_t kE2m1Levels[16] = {12, 13, 14, 15, 16, 18, 20, 24,
                                                 12, 11, 10, 9,  8,  6,  4,  0};

template <class Step>
Floats mx_scales(const Lanes<Step>& w) {
  const Words codes = w.scales() >> (8 * (w.place() & 3)) & 255;
  // The highest bit of the mantissa makes 2^-127 of the least code, and NaN of the largest.
  return with_bits(codes << 23 | (bits_as<Words>(((codes + 1) & 254) == 0) & 1U << 22));
}

/// Of the small float in the top bits of each lane, as if it had no NaN.
template <int kExponentBits, int kMantissaBits>
Floats small_floats(Words top) {
  constexpr std::uint32_t kBias = (1 << (kExponentBits - 1)) - 1;
  constexpr std::uint32_t kSize = ((1 << (kExponentBits + kMantissaBits)) - 1)
                                  << (23 - kMantissaBits);
  constexpr float kLeastNormal = 2.F / (1 << kBias);
  // Read as if normal, a subnormal code gives v, and means 2v less the least normal. That is the
  // less just for them.
  const Floats as_normal = with_bits((top >> (8 - kExponentBits) & kSize) + ((127 - kBias) << 23));
  const Floats size =
      xsimd::min(as_normal, xsimd::fma(as_normal, Floats(2), Floats(-kLeastNormal)));
  return with_bits(bits_of(size) | (top & 1U << 31));
}

/// Of byte `index` of each lane.
inline Floats e4m3_values(Words lanes, Index index) {
  const Words top = lanes << (24 - 8 * index);
  return with_bits(bits_of(small_floats<4, 3>(top)) | bits_as<Words>((~top & 127 << 24) == 0));
}

struct Mxfp4 {
  using Step = CodeStep<4>;
  static constexpr Index kParts = 1;
  static constexpr CodeTraits kTraits{.largest = 24, .offset = 12, .unit = 0.5F, .is_paired = true};

  static Words codes(const Lanes<Step>& w, Index i) {
    return look_up(kE2m1Levels, paired_nibbles(w, i));
  }
  static Factors factors(const Lanes<Step>& w, Index /*j*/) { return {mx_scales(w)}; }
};

struct Nvfp4 {
  using Step = CodeStep<4>;
  static constexpr Index kParts = 1;
  static constexpr CodeTraits kTraits{24, 12, 2, false, 0.5F, true};

  static Words codes(const Lanes<Step>& w, Index i) {
    return look_up(kE2m1Levels, paired_nibbles(w, i));
  }
  static Factors factors(const Lanes<Step>& w, Index j) {
    const Floats scale = e4m3_values(w.scales(), 2 * (w.place() & 1) + j);
    return {w.outer.divides ? scale / w.outer.tensor : scale * w.outer.tensor * w.outer.unit};
  }
};

/// int4, and int8 in groups.
template <int kBits>
struct Integers {
  using Step = CodeStep<kBits>;
  static constexpr Index kParts = 1;
  static constexpr CodeTraits kTraits{
      .largest = (1 << kBits) - 1, .offset = 1 << (kBits - 1), .is_paired = kBits == 4};

  static Words codes(const Lanes<Step>& w, Index i) {
    return kBits == 4 ? paired_nibbles(w, i) : w.word(i / 4) ^ 128 * kEachByte;
  }
  static Factors factors(const Lanes<Step>& w, Index /*j*/) { return {with_bits(w.scales())}; }
};

}  // namespace nybble::cpu::NYBBLE_ISA
