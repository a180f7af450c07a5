// The block types of 32 values, whose scale follows directly from the values' range.

#include <algorithm>

#include "formats/gguf/blocks.h"

namespace nybble::gguf {
namespace {

using BlockValues = std::span<const float, kSmallBlock>;

// The value that `pick`, a choice between two Floats, prefers to all others.
template <class Pick>
float reduce(BlockValues x, const Pick& pick) {
  const auto pair = [&](std::size_t i) {
    return pick(load<Floats>(&x[i]), load<Floats>(&x[i + kLanes]));
  };
  Floats best = pick(pick(pair(0), pair(8)), pick(pair(16), pair(24)));
  best = pick(best, __builtin_shufflevector(best, best, 2, 3, 0, 1));
  return pick(best, __builtin_shufflevector(best, best, 1, 0, 3, 2))[0];
}

// A zero may have either sign.
float lowest_of(BlockValues x) {
  return reduce(x, [](Floats a, Floats b) { return min(a, b); });
}
float highest_of(BlockValues x) {
  return reduce(x, [](Floats a, Floats b) { return max(a, b); });
}

float peak_of(BlockValues x) {
  const float depth = -lowest_of(x);
  const float highest = highest_of(x);
  // Only a tie depends on the order of the values.
  return highest == depth ? signed_peak(x)
                          : std::copysign(std::max(highest, depth), highest - depth);
}

template <auto kFitOne>
void fit_each(std::span<const float> x, std::span<SmallBlock> blocks) {
  for (std::size_t j = 0; j < blocks.size(); ++j) {
    kFitOne(x.subspan(j * kSmallBlock).first<kSmallBlock>(), blocks[j]);
  }
}

template <int kBits>
struct PackedCodes {
  void put(const Codes<kSmallBlock>& codes) { low.put(codes); }
  Bytes run(std::size_t first) const { return low.run(first); }

  BitPlanes<4, 16, kSmallBlock> low;
};

template <>
struct PackedCodes<5> {
  void put(const Codes<kSmallBlock>& codes) {
    high.put(codes);
    low.put(codes);
  }
  Bytes run(std::size_t first) const { return high.run(first) | low.run(first); }

  BitPlanes<1, 1, kSmallBlock, 4> high;
  BitPlanes<4, 16, kSmallBlock> low;
};

// Q4_0 and Q5_0. The peak gets code 0, so its sign decides the scale's.
template <int kBits>
struct Centered {
  static constexpr SmallType kType = {kBits == 4 ? "q4_0" : "q5_0", signed_grid(kBits)};
  static constexpr float kZero = -kType.levels.low;

  static void fit(std::span<const float> x, std::span<SmallBlock> blocks) {
    fit_each<fit_one>(x, blocks);
  }

  static void fit_one(BlockValues x, SmallBlock& block) {
    const float step = peak_of(x) / -kZero;
    block.scale = narrow_scale(kType.name, step);
    block.offset = {};
    write_codes(x, block.codes.data(), [multiplier = inverse(step)](Floats value) {
      return truncate(min(value * multiplier + (kZero + 0.5F), splat(2 * kZero - 1)));
    });
  }

  void put(const SmallBlock& block) {
    scale = block.scale;
    codes.put(block.codes);
  }

  void decode(float* x) const {
    const auto value_of = [step = static_cast<float>(scale)](Floats level) { return level * step; };
    decode_run(codes.run(0), kZero, x, value_of);
    decode_run(codes.run(kRun), kZero, x + kRun, value_of);
  }

  PackedHalf scale;
  PackedCodes<kBits> codes;
};

// Q4_1 and Q5_1.
template <int kBits>
struct Shifted {
  static constexpr SmallType kType = {
      .name = kBits == 4 ? "q4_1" : "q5_1", .levels = unsigned_grid(kBits), .has_offset = true};

  static void fit(std::span<const float> x, std::span<SmallBlock> blocks) {
    fit_each<fit_one>(x, blocks);
  }

  static void fit_one(BlockValues x, SmallBlock& block) {
    float lowest = lowest_of(x);
    if (lowest == 0) lowest = *std::ranges::find(x, 0.F);  // The first zero's sign is stored.
    const float step = std::abs(highest_of(x) - lowest) / kType.levels.high;
    block.scale = narrow_scale(kType.name, step);
    block.offset = narrow_scale(kType.name, lowest);
    write_codes(x, block.codes.data(), [lowest, multiplier = inverse(step)](Floats value) {
      return truncate(min((value - lowest) * multiplier + 0.5F, splat(kType.levels.high)));
    });
  }

  void put(const SmallBlock& block) {
    scale = block.scale;
    offset = block.offset;
    codes.put(block.codes);
  }

  void decode(float* x) const {
    const auto step = static_cast<float>(scale);
    const auto lowest = static_cast<float>(offset);
    const auto value_of = [=](Floats level) { return level * step + lowest; };
    decode_run(codes.run(0), 0, x, value_of);
    decode_run(codes.run(kRun), 0, x + kRun, value_of);
  }

  PackedHalf scale;
  PackedHalf offset;
  PackedCodes<kBits> codes;
};

struct Q8_0 {
  // ggml's products cannot take -128.
  static constexpr SmallType kType = {"q8_0", {-127, 127}};

  static void fit(std::span<const float> x, std::span<SmallBlock> blocks) {
    fit_each<fit_one>(x, blocks);
  }

  static void fit_one(BlockValues x, SmallBlock& block) {
    const float step = reduce(x, [](Floats a, Floats b) { return max(abs(a), abs(b)); }) / 127;
    block.scale = narrow_scale(kType.name, step);
    block.offset = {};
    write_codes(x, block.codes.data(), [multiplier = inverse(step)](Floats value) {
      // Rounds halves away from zero, as std::round does.
      constexpr float kBelowHalf = 0x1.fffffep-2F;
      const Floats scaled = value * multiplier;
      return truncate(scaled + copysign(splat(kBelowHalf), scaled)) + 127;
    });
  }

  void put(const SmallBlock& block) {
    scale = block.scale;
    for (std::size_t i = 0; i < kSmallBlock; i += kRun) {
      store(&codes[i], load<Bytes>(&block.codes[i]) - 127);
    }
  }

  void decode(float* x) const {
    const auto value_of = [step = static_cast<float>(scale)](Floats level) { return level * step; };
    // Flipping the sign bit adds 128.
    decode_run(load<Bytes>(codes.data()) ^ 128, 128, x, value_of);
    decode_run(load<Bytes>(&codes[kRun]) ^ 128, 128, x + kRun, value_of);
  }

  PackedHalf scale;
  Codes<kSmallBlock> codes;  // Two's complement.
};

}  // namespace

constinit const BlockCodec kQ4_0 = codec_of<Centered<4>>(2);
constinit const BlockCodec kQ4_1 = codec_of<Shifted<4>>(3);
constinit const BlockCodec kQ5_0 = codec_of<Centered<5>>(6);
constinit const BlockCodec kQ5_1 = codec_of<Shifted<5>>(7);
constinit const BlockCodec kQ8_0 = codec_of<Q8_0>(8);

}  // namespace nybble::gguf
