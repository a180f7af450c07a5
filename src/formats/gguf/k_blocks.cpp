// The K types: 256 values in sub-blocks, whose scales are themselves quantized. Encoding fits each
// sub-block, quantizes the scales, and rounds the values again with the scales as stored. A
// sub-block whose stored step is zero keeps the levels of its fit.

#include <algorithm>
#include <optional>

#include "formats/gguf/blocks.h"
#include "formats/gguf/fits.h"

namespace nybble::gguf {
namespace {

constexpr std::size_t kBlock = 256;

// Q2_K, Q4_K and Q5_K, unpacked: value = d * scale * level - dmin * min.
template <std::size_t kParts>
struct Affine {
  static constexpr std::size_t kPart = kBlock / kParts;

  static Affine fit(std::string_view format, Values<kBlock> x, const AffineSearch& search,
                    int top_scale) {
    Affine block{};
    std::array<float, kParts> steps{};
    std::array<float, kParts> depths{};
    for (std::size_t j = 0; j < kParts; ++j) {
      const AffineFit fit = fit_affine(x.subspan(j * kPart, kPart), search,
                                       std::span(block.levels).subspan(j * kPart, kPart));
      steps[j] = fit.scale;
      depths[j] = -fit.offset;
    }
    const auto quantize = [&](const std::array<float, kParts>& values, Levels<kParts>& codes) {
      const float largest = std::ranges::max(values);
      if (largest <= 0) return Float16(0.F);
      const auto top = static_cast<float>(top_scale);
      for (std::size_t j = 0; j < kParts; ++j)
        codes[j] = nearest(top / largest * values[j], 0, top_scale);
      return narrow_scale(format, largest / top);
    };
    block.d = quantize(steps, block.scales);
    block.dmin = quantize(depths, block.mins);
    block.for_each([&](std::size_t i, float step, float depth) {
      if (step != 0) block.levels[i] = nearest((x[i] + depth) / step, 0, search.top_level);
    });
    return block;
  }

  void decode(std::span<float, kBlock> x) const {
    for_each([&](std::size_t i, float step, float depth) {
      x[i] = step * static_cast<float>(levels[i]) - depth;
    });
  }

  template <class Body>
  void for_each(const Body& body) const {
    for (std::size_t j = 0; j < kParts; ++j) {
      const float step = static_cast<float>(d) * static_cast<float>(scales[j]);
      const float depth = static_cast<float>(dmin) * static_cast<float>(mins[j]);
      for (std::size_t i = j * kPart; i < (j + 1) * kPart; ++i) body(i, step, depth);
    }
  }

  Float16 d;
  Float16 dmin;
  Levels<kParts> scales;
  Levels<kParts> mins;
  Levels<kBlock> levels;
};

// Q3_K and Q6_K, unpacked: value = d * scale * (level - kZero).
template <int kZero>
struct Symmetric {
  static constexpr std::size_t kParts = 16;
  static constexpr std::size_t kPart = kBlock / kParts;

  // Nothing if the block is negligible. Scales go from -`half_range` up.
  static std::optional<Symmetric> fit(std::string_view format, Values<kBlock> x, int half_range) {
    Symmetric block{};
    std::array<float, kParts> steps{};
    for (std::size_t j = 0; j < kParts; ++j) {
      steps[j] = (kZero == 4 ? fit_three_bits : fit_six_bits)(
          x.subspan(j * kPart, kPart), std::span(block.levels).subspan(j * kPart, kPart));
    }
    const float peak = signed_peak(steps);
    if (kZero == 4 ? peak == 0 : std::abs(peak) < kNegligible) return std::nullopt;
    const float multiplier = static_cast<float>(-half_range) / peak;
    block.d = narrow_scale(format, 1 / multiplier);
    for (std::size_t j = 0; j < kParts; ++j)
      block.scales[j] = nearest(multiplier * steps[j], -half_range, half_range - 1);
    block.for_each([&](std::size_t i, float step) {
      if (step != 0) block.levels[i] = kZero + nearest(x[i] / step, -kZero, kZero - 1);
    });
    return block;
  }

  void decode(std::span<float, kBlock> x) const {
    for_each(
        [&](std::size_t i, float step) { x[i] = step * static_cast<float>(levels[i] - kZero); });
  }

  template <class Body>
  void for_each(const Body& body) const {
    for (std::size_t j = 0; j < kParts; ++j) {
      const float step = static_cast<float>(d) * static_cast<float>(scales[j]);
      for (std::size_t i = j * kPart; i < (j + 1) * kPart; ++i) body(i, step);
    }
  }

  Float16 d;
  std::array<std::int8_t, kParts> scales;
  Levels<kBlock> levels;
};

struct Q2_K {
  static constexpr std::string_view kName = "q2_k";
  static constexpr std::size_t kValues = kBlock;

  void encode(Values<kBlock> x) {
    const auto block = Affine<16>::fit(kName, x, {3, -0.5F, 16, true}, 15);
    for (std::size_t j = 0; j < pairs.size(); ++j) pairs[j] = block.scales[j] | block.mins[j] << 4;
    codes.put(block.levels);
    d = block.d;
    dmin = block.dmin;
  }

  void decode(std::span<float, kBlock> x) const {
    Affine<16> block{.d = d, .dmin = dmin, .levels = codes.get()};
    for (std::size_t j = 0; j < pairs.size(); ++j) {
      block.scales[j] = pairs[j] & 15;
      block.mins[j] = pairs[j] >> 4;
    }
    block.decode(x);
  }

  Levels<16> pairs;
  BitPlanes<2, 32, kBlock> codes;
  Float16 d;
  Float16 dmin;
};

// What Q4_K and Q5_K begin with. The first four scales and mins take six bits of a byte each; the
// last four have their low bits in the third row, and their top two in the spare ones above.
struct SixBitHeader {
  void put(const Affine<8>& block) {
    d = block.d;
    dmin = block.dmin;
    for (std::size_t j = 0; j < 4; ++j) {
      rows[0][j] = block.scales[j] | block.scales[j + 4] >> 4 << 6;
      rows[1][j] = block.mins[j] | block.mins[j + 4] >> 4 << 6;
      rows[2][j] = (block.scales[j + 4] & 15) | (block.mins[j + 4] & 15) << 4;
    }
  }

  Affine<8> get(const Levels<kBlock>& levels) const {
    Affine<8> block{.d = d, .dmin = dmin, .levels = levels};
    for (std::size_t j = 0; j < 4; ++j) {
      block.scales[j] = rows[0][j] & 63;
      block.mins[j] = rows[1][j] & 63;
      block.scales[j + 4] = (rows[2][j] & 15) | rows[0][j] >> 6 << 4;
      block.mins[j + 4] = rows[2][j] >> 4 | rows[1][j] >> 6 << 4;
    }
    return block;
  }

  Float16 d;
  Float16 dmin;
  std::array<Levels<4>, 3> rows;
};

struct Q4_K {
  static constexpr std::string_view kName = "q4_k";
  static constexpr std::size_t kValues = kBlock;

  void encode(Values<kBlock> x) {
    const auto block = Affine<8>::fit(kName, x, {15, -1, 21, false}, 63);
    header.put(block);
    codes.put(block.levels);
  }

  void decode(std::span<float, kBlock> x) const { header.get(codes.get()).decode(x); }

  SixBitHeader header;
  BitPlanes<4, 32, kBlock> codes;
};

struct Q5_K {
  static constexpr std::string_view kName = "q5_k";
  static constexpr std::size_t kValues = kBlock;

  void encode(Values<kBlock> x) {
    const auto block = Affine<8>::fit(kName, x, {31, -0.5F, 16, false}, 63);
    header.put(block);
    high.put(block.levels, 4);
    low.put(block.levels);
  }

  void decode(std::span<float, kBlock> x) const { header.get(high.get(low.get(), 4)).decode(x); }

  SixBitHeader header;
  BitPlanes<1, 32, kBlock> high;
  BitPlanes<4, 32, kBlock> low;
};

struct Q3_K {
  static constexpr std::string_view kName = "q3_k";
  static constexpr std::size_t kValues = kBlock;
  static constexpr int kScaleZero = 32;

  void encode(Values<kBlock> x) {
    const auto block = Symmetric<4>::fit(kName, x, kScaleZero);
    if (!block) return;
    high.put(block->levels, 2);
    low.put(block->levels);
    Levels<16> scales;
    std::ranges::transform(block->scales, scales.begin(),
                           [](int scale) { return scale + kScaleZero; });
    low_scales.put(scales);
    high_scales.put(scales, 4);
    d = block->d;
  }

  void decode(std::span<float, kBlock> x) const {
    Symmetric<4> block{.d = d, .levels = high.get(low.get(), 2)};
    std::ranges::transform(high_scales.get(low_scales.get(), 4), block.scales.begin(),
                           [](int scale) { return scale - kScaleZero; });
    block.decode(x);
  }

  BitPlanes<1, 32, kBlock> high;
  BitPlanes<2, 32, kBlock> low;
  BitPlanes<4, 8, 16> low_scales;
  BitPlanes<2, 4, 16> high_scales;
  Float16 d;
};

struct Q6_K {
  static constexpr std::string_view kName = "q6_k";
  static constexpr std::size_t kValues = kBlock;

  void encode(Values<kBlock> x) {
    const auto block = Symmetric<32>::fit(kName, x, 128);
    if (!block) return;
    low.put(block->levels);
    high.put(block->levels, 4);
    scales = block->scales;
    d = block->d;
  }

  void decode(std::span<float, kBlock> x) const {
    Symmetric<32>{d, scales, high.get(low.get(), 4)}.decode(x);
  }

  BitPlanes<4, 64, kBlock> low;
  BitPlanes<2, 32, kBlock> high;
  std::array<std::int8_t, 16> scales;
  Float16 d;
};

}  // namespace

constinit const BlockCodec kQ2_K = codec_of<Q2_K>(10);
constinit const BlockCodec kQ3_K = codec_of<Q3_K>(11);
constinit const BlockCodec kQ4_K = codec_of<Q4_K>(12);
constinit const BlockCodec kQ5_K = codec_of<Q5_K>(13);
constinit const BlockCodec kQ6_K = codec_of<Q6_K>(14);

}  // namespace nybble::gguf
