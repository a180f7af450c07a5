// The IQ4 types, whose 4-bit codes index a table.

#include "formats/gguf/blocks.h"
#include "formats/gguf/fits.h"

namespace nybble::gguf {
namespace {

constexpr std::size_t kPart = kSmallBlock;

// The scales of the first four sub-blocks of `x`.
Floats fit_steps(std::span<const float> x) {
  constexpr auto kPeakLevels = std::to_array<float>(
      {-134, -133, -132, -131, -130, -129, -128, -127, -126, -125, -124, -123, -122, -121, -120});
  const Parts parts(x, kPart);
  return fit_scale(parts, kNonLinearGrid, 1 / (parts.peak() / 127), kPeakLevels).line.scale;
}

void round_part(std::span<const float> x, std::size_t j, float step, std::uint8_t* codes) {
  write_codes(x.subspan(j * kPart, kPart), codes, [multiplier = inverse(step)](Floats value) {
    return kNonLinearGrid.nearest_code(multiplier * value);
  });
}

// The levels of a byte's two codes. SSE2 has no shuffle that could look up a run at once.
constexpr auto kLevelPairs = [] {
  std::array<std::array<float, 2>, 256> pairs{};
  for (std::size_t byte = 0; byte < pairs.size(); ++byte) {
    pairs[byte] = {static_cast<float>(kNonLinear[byte & 15]),
                   static_cast<float>(kNonLinear[byte >> 4])};
  }
  return pairs;
}();

void decode_part(const std::uint8_t* bytes, float step, float* x) {
  const auto two_pairs = [bytes](std::size_t i) {
    using Pairs [[gnu::vector_size(16)]] = std::uint64_t;
    return std::bit_cast<Floats>(Pairs{load<std::uint64_t>(&kLevelPairs[bytes[i]]),
                                       load<std::uint64_t>(&kLevelPairs[bytes[i + 1]])});
  };
  for (std::size_t i = 0; i < kRun; i += kLanes) {
    const Floats a = two_pairs(i);
    const Floats b = two_pairs(i + 2);
    store<Floats>(x + i, step * __builtin_shufflevector(a, b, 0, 2, 4, 6));
    store<Floats>(x + kRun + i, step * __builtin_shufflevector(a, b, 1, 3, 5, 7));
  }
}

struct Iq4Nl {
  static constexpr SmallType kType = {"iq4_nl", kNonLinearGrid};

  static void fit(std::span<const float> x, std::span<SmallBlock> blocks) {
    const Floats steps = fit_steps(x);
    for (std::size_t j = 0; j < blocks.size(); ++j) {
      blocks[j].scale = narrow_scale(kType.name, steps[j]);
      blocks[j].offset = {};
      round_part(x, j, steps[j], blocks[j].codes.data());
    }
  }

  void put(const SmallBlock& block) {
    d = block.scale;
    codes.put(block.codes);
  }

  void decode(float* x) const { decode_part(codes.bytes.data(), static_cast<float>(d), x); }

  PackedHalf d;
  BitPlanes<4, 16, kPart> codes;
};

struct Iq4Xs {
  static constexpr SuperType kType = {"iq4_xs", kPart, kNonLinearGrid, signed_grid(6)};
  static constexpr std::size_t kParts = 8;
  static constexpr int kScaleZero = 32;

  static SuperBlock fit(std::span<const float> x) {
    PerPart steps{};
    for (std::size_t j = 0; j < kParts; j += kLanes)
      store(&steps[j], fit_steps(x.subspan(j * kPart)));
    const float unit = -signed_peak(steps) / kScaleZero;
    SuperBlock block{};
    block.d = narrow_scale(kType.name, unit);
    for (std::size_t j = 0; j < kParts; ++j) {
      block.scales[j] = kType.scales.nearest(inverse(unit) * steps[j]);
      round_part(x, j, unit * block.scales[j], &block.codes[j * kPart]);
    }
    return block;
  }

  void put(const SuperBlock& block) {
    d = block.d;
    const auto scales = to_codes<kParts>(block.scales, kScaleZero);
    high_scales.put(scales);
    low_scales.put(scales);
    codes.put(block.codes);
  }

  void decode(float* x) const {
    const auto unit = static_cast<float>(d);
#pragma GCC unroll 8
    for (std::size_t j = 0; j < kParts; ++j) {
      const int scale = (high_scales.at(j) | low_scales.at(j)) - kScaleZero;
      decode_part(&codes.bytes[j * kPart / 2], unit * static_cast<float>(scale), x + j * kPart);
    }
  }

  PackedHalf d;
  BitPlanes<2, 1, kParts, 4> high_scales;
  BitPlanes<4, 1, kParts> low_scales;
  BitPlanes<4, 16, kSuperBlock> codes;
};

}  // namespace

constinit const BlockCodec kIq4Nl = codec_of<Iq4Nl>(20);
constinit const BlockCodec kIq4Xs = codec_of<Iq4Xs>(23);

}  // namespace nybble::gguf
