// The K types: 256 values in sub-blocks, whose scales are themselves quantized. Encoding fits each
// sub-block, quantizes the scales, and rounds the values again with the scales as stored. A
// sub-block whose stored step is zero keeps the levels of its fit.

#include <algorithm>

#include "formats/gguf/blocks.h"
#include "formats/gguf/fits.h"

namespace nybble::gguf {
namespace {

struct FreeFits {
  PerPart steps{};
  PerPart depths{};
};

// Fits the sub-blocks four at a time, and gives `block` their codes.
template <class FitParts>
FreeFits fit_each_part(const SuperType& type, std::span<const float> x, SuperBlock& block,
                       const FitParts& fit_parts) {
  FreeFits fits;
  for (std::size_t j = 0; j < type.parts(); j += kLanes) {
    Parts parts(x.subspan(j * type.part_size), type.part_size);
    const Fit fit = fit_parts(parts);
    store(&fits.steps[j], fit.line.scale);
    store(&fits.depths[j], -fit.line.offset);
    for (std::size_t i = 0; i < type.part_size; ++i) {
      const Ints codes = truncate(fit.levels[i] - type.levels.low);
      for (std::size_t lane = 0; lane < kLanes; ++lane) {
        block.codes[(j + lane) * type.part_size + i] = codes[lane];
      }
    }
  }
  return fits;
}

Floats root_mean_square(const Parts& parts) {
  Floats sum{};
  for (std::size_t i = 0; i < parts.size; ++i) sum += parts.x[i] * parts.x[i];
  const Floats mean = sum / static_cast<float>(parts.size);
  return Floats{std::sqrt(mean[0]), std::sqrt(mean[1]), std::sqrt(mean[2]), std::sqrt(mean[3])};
}

// Q2_K, Q4_K and Q5_K.
SuperBlock fit_with_mins(const SuperType& type, std::span<const float> x,
                         const AffineSearch& search) {
  SuperBlock block{};
  const FreeFits fits = fit_each_part(type, x, block, [&](Parts& parts) {
    const Floats base = search.absolute_error ? Floats{} : root_mean_square(parts);
    for (std::size_t i = 0; i < parts.size; ++i) parts.weights[i] = base + abs(parts.x[i]);
    return fit_affine(parts, search, min(Floats{}, parts.lowest()));
  });
  const auto quantize = [&](const PerPart& values, PerPart& multiples) {
    const float largest = std::ranges::max(values);
    if (largest <= 0) return Float16(0.F);
    for (std::size_t j = 0; j < type.parts(); ++j) {
      multiples[j] = type.scales.nearest(type.scales.high / largest * values[j]);
    }
    return narrow_scale(type.name, largest / type.scales.high);
  };
  block.d = quantize(fits.steps, block.scales);
  block.dmin = quantize(fits.depths, block.mins);
  round_to_scales(type, x, block);
  return block;
}

// Q3_K and Q6_K. If no step reaches `least_step`, the block is the one whose bytes are all zero,
// and so whose scales are all `scale_of_zero_bytes`.
template <class FitParts>
SuperBlock fit_symmetric(const SuperType& type, std::span<const float> x, float least_step,
                         float scale_of_zero_bytes, const FitParts& fit_parts) {
  SuperBlock block{};
  const PerPart steps = fit_each_part(type, x, block, fit_parts).steps;
  const float peak = signed_peak(steps);
  if (std::abs(peak) < least_step) {
    block = {};
    block.scales.fill(scale_of_zero_bytes);
    return block;
  }
  const float multiplier = type.scales.low / peak;
  block.d = narrow_scale(type.name, 1 / multiplier);
  for (std::size_t j = 0; j < type.parts(); ++j)
    block.scales[j] = type.scales.nearest(multiplier * steps[j]);
  round_to_scales(type, x, block);
  return block;
}

// `unit` times each code less `zero`.
PerPart multiples_of(PackedHalf unit, Bytes codes, float zero = 0) {
  PerPart multiples;
  decode_run(codes, zero, multiples.data(),
             [wide = static_cast<float>(unit)](Floats code) { return wide * code; });
  return multiples;
}

// `depths` is read only if the type has mins.
template <class Block>
void decode_parts(const Block& block, const PerPart& steps, const PerPart& depths, float* x) {
#pragma GCC unroll 16
  for (std::size_t i = 0; i < kSuperBlock; i += kRun) {
    const std::size_t j = i / Block::kType.part_size;
    decode_run(block.run(i), -Block::kType.levels.low, x + i, [&](Floats level) {
      return Block::kType.has_mins ? steps[j] * level - depths[j] : steps[j] * level;
    });
  }
}

struct Q2_K {
  static constexpr SuperType kType = {.name = "q2_k",
                                      .part_size = 16,
                                      .levels = unsigned_grid(2),
                                      .scales = unsigned_grid(4),
                                      .has_mins = true};

  static SuperBlock fit(std::span<const float> x) {
    return fit_with_mins(kType, x,
                         {.grid = kType.levels,
                          .first_stretch = -0.5F,
                          .stretch_step = 0.1F,
                          .trials = 16,
                          .absolute_error = true});
  }

  void put(const SuperBlock& block) {
    store(pairs.data(), load<Bytes>(to_codes<16>(block.scales).data()) |
                            load<Bytes>(to_codes<16>(block.mins).data()) << 4);
    codes.put(block.codes);
    d = block.d;
    dmin = block.dmin;
  }

  Bytes run(std::size_t first) const { return codes.run(first); }

  void decode(float* x) const {
    const auto both = load<Bytes>(pairs.data());
    decode_parts(*this, multiples_of(d, both & 15), multiples_of(dmin, both >> 4), x);
  }

  Codes<16> pairs;  // A scale in the low half of each byte, and a min in the high half.
  BitPlanes<2, 32, kSuperBlock> codes;
  PackedHalf d;
  PackedHalf dmin;
};

// What Q4_K and Q5_K begin with. The first four scales and mins take six bits of a byte each; the
// last four have their low bits in the third row, and their top two in the spare ones above.
struct SixBitHeader {
  void put(const SuperBlock& block) {
    d = block.d;
    dmin = block.dmin;
    const auto scales = to_codes<8>(block.scales);
    const auto mins = to_codes<8>(block.mins);
    for (std::size_t j = 0; j < 4; ++j) {
      rows[0][j] = scales[j] | scales[j + 4] >> 4 << 6;
      rows[1][j] = mins[j] | mins[j + 4] >> 4 << 6;
      rows[2][j] = (scales[j + 4] & 15) | (mins[j + 4] & 15) << 4;
    }
  }

  PerPart steps() const { return multiples_of(d, unpack(0)); }
  PerPart depths() const { return multiples_of(dmin, unpack(1)); }

  // The scales (row 0) or the mins (row 1), working on the four bytes of a row at once.
  Bytes unpack(unsigned row) const {
    const auto own = load<std::int32_t>(&rows[row]);
    const auto low_bits = load<std::int32_t>(&rows[2]) >> 4 * row;
    return std::bit_cast<Bytes>(
        Ints{own & 0x3F3F'3F3F, (low_bits & 0x0F0F'0F0F) | (own >> 2 & 0x3030'3030), 0, 0});
  }

  PackedHalf d;
  PackedHalf dmin;
  std::array<Codes<4>, 3> rows;
};

struct Q4_K {
  static constexpr SuperType kType = {.name = "q4_k",
                                      .part_size = 32,
                                      .levels = unsigned_grid(4),
                                      .scales = unsigned_grid(6),
                                      .has_mins = true};

  static SuperBlock fit(std::span<const float> x) {
    return fit_with_mins(
        kType, x, {.grid = kType.levels, .first_stretch = -1, .stretch_step = 0.1F, .trials = 21});
  }

  void put(const SuperBlock& block) {
    header.put(block);
    codes.put(block.codes);
  }

  Bytes run(std::size_t first) const { return codes.run(first); }

  void decode(float* x) const { decode_parts(*this, header.steps(), header.depths(), x); }

  SixBitHeader header;
  BitPlanes<4, 32, kSuperBlock> codes;
};

struct Q5_K {
  static constexpr SuperType kType = {.name = "q5_k",
                                      .part_size = 32,
                                      .levels = unsigned_grid(5),
                                      .scales = unsigned_grid(6),
                                      .has_mins = true};

  static SuperBlock fit(std::span<const float> x) {
    return fit_with_mins(
        kType, x,
        {.grid = kType.levels, .first_stretch = -0.5F, .stretch_step = 0.1F, .trials = 16});
  }

  void put(const SuperBlock& block) {
    header.put(block);
    high.put(block.codes);
    low.put(block.codes);
  }

  Bytes run(std::size_t first) const { return high.run(first) | low.run(first); }

  void decode(float* x) const { decode_parts(*this, header.steps(), header.depths(), x); }

  SixBitHeader header;
  BitPlanes<1, 32, kSuperBlock, 4> high;
  BitPlanes<4, 32, kSuperBlock> low;
};

struct Q3_K {
  static constexpr SuperType kType = {
      .name = "q3_k", .part_size = 16, .levels = signed_grid(3), .scales = signed_grid(6)};
  static constexpr int kScaleZero = 32;

  static SuperBlock fit(std::span<const float> x) {
    return fit_symmetric(
        kType, x, std::numeric_limits<float>::denorm_min(), -kScaleZero,
        [](const Parts& parts) { return fit_scale_by_descent(parts, kType.levels); });
  }

  void put(const SuperBlock& block) {
    high.put(block.codes);
    low.put(block.codes);
    const auto scales = to_codes<16>(block.scales, kScaleZero);
    low_scales.put(scales);
    high_scales.put(scales);
    d = block.d;
  }

  Bytes run(std::size_t first) const { return high.run(first) | low.run(first); }

  void decode(float* x) const {
    decode_parts(*this, multiples_of(d, high_scales.run(0) | low_scales.run(0), kScaleZero), {}, x);
  }

  BitPlanes<1, 32, kSuperBlock, 2> high;
  BitPlanes<2, 32, kSuperBlock> low;
  BitPlanes<4, 8, 16> low_scales;
  BitPlanes<2, 4, 16, 4> high_scales;
  PackedHalf d;
};

struct Q6_K {
  static constexpr SuperType kType = {
      .name = "q6_k", .part_size = 16, .levels = signed_grid(6), .scales = signed_grid(8)};

  // Tenths on both sides of the lowest level.
  static constexpr auto kPeakLevels = [] {
    std::array<float, 18> levels{};
    for (int t = -9, i = 0; t <= 9; ++t) {
      if (t != 0) levels[i++] = -(32 + 0.1F * static_cast<float>(t));
    }
    return levels;
  }();

  static SuperBlock fit(std::span<const float> x) {
    return fit_symmetric(kType, x, kNegligible, 0, [](const Parts& parts) {
      return fit_scale(parts, kType.levels, kType.levels.low / parts.peak(), kPeakLevels);
    });
  }

  void put(const SuperBlock& block) {
    low.put(block.codes);
    high.put(block.codes);
    scales = to_codes<16>(block.scales);
    d = block.d;
  }

  Bytes run(std::size_t first) const { return high.run(first) | low.run(first); }

  void decode(float* x) const {
    // Flipping the sign bit adds 128.
    decode_parts(*this, multiples_of(d, load<Bytes>(scales.data()) ^ 128, 128), {}, x);
  }

  BitPlanes<4, 64, kSuperBlock> low;
  BitPlanes<2, 32, kSuperBlock, 4> high;
  Codes<16> scales;  // Two's complement.
  PackedHalf d;
};

}  // namespace

constinit const BlockCodec kQ2_K = codec_of<Q2_K>(10);
constinit const BlockCodec kQ3_K = codec_of<Q3_K>(11);
constinit const BlockCodec kQ4_K = codec_of<Q4_K>(12);
constinit const BlockCodec kQ5_K = codec_of<Q5_K>(13);
constinit const BlockCodec kQ6_K = codec_of<Q6_K>(14);

}  // namespace nybble::gguf
