// The block types of 32 values, whose scale follows directly from the values' range.

#include <algorithm>

#include "formats/gguf/blocks.h"

namespace nybble::gguf {
namespace {

constexpr std::size_t kBlock = 32;

template <int kBits>
struct Codes {
  void put(const Levels<kBlock>& levels) { low.put(levels); }
  Levels<kBlock> get() const { return low.get(); }

  BitPlanes<4, 16, kBlock> low;
};

template <>
struct Codes<5> {
  void put(const Levels<kBlock>& levels) {
    high.put(levels, 4);
    low.put(levels);
  }
  Levels<kBlock> get() const { return high.get(low.get(), 4); }

  BitPlanes<1, 1, kBlock> high;
  BitPlanes<4, 16, kBlock> low;
};

// Q4_0 and Q5_0. The peak gets code 0, so its sign decides the scale's.
template <int kBits>
struct Centered {
  static constexpr std::string_view kName = kBits == 4 ? "q4_0" : "q5_0";
  static constexpr std::size_t kValues = kBlock;
  static constexpr int kZero = 1 << (kBits - 1);

  void encode(Values<kBlock> x) {
    const float step = signed_peak(x) / -kZero;
    scale = narrow_scale(kName, step);
    Levels<kBlock> levels;
    std::ranges::transform(x, levels.begin(), [multiplier = inverse(step)](float value) {
      return std::min(2 * kZero - 1, static_cast<int>(value * multiplier + (kZero + 0.5F)));
    });
    codes.put(levels);
  }

  void decode(std::span<float, kBlock> x) const {
    std::ranges::transform(codes.get(), x.begin(), [step = static_cast<float>(scale)](int level) {
      return static_cast<float>(level - kZero) * step;
    });
  }

  Float16 scale;
  Codes<kBits> codes;
};

// Q4_1 and Q5_1.
template <int kBits>
struct Shifted {
  static constexpr std::string_view kName = kBits == 4 ? "q4_1" : "q5_1";
  static constexpr std::size_t kValues = kBlock;
  static constexpr int kTop = (1 << kBits) - 1;

  void encode(Values<kBlock> x) {
    const float lowest = std::ranges::min(x);
    const float step = (std::ranges::max(x) - lowest) / kTop;
    scale = narrow_scale(kName, step);
    offset = narrow_scale(kName, lowest);
    Levels<kBlock> levels;
    std::ranges::transform(x, levels.begin(), [lowest, multiplier = inverse(step)](float value) {
      const float raised = (value - lowest) * multiplier + 0.5F;
      return std::min(kTop, static_cast<int>(raised));
    });
    codes.put(levels);
  }

  void decode(std::span<float, kBlock> x) const {
    const auto lowest = static_cast<float>(offset);
    std::ranges::transform(codes.get(), x.begin(),
                           [lowest, step = static_cast<float>(scale)](int level) {
                             return static_cast<float>(level) * step + lowest;
                           });
  }

  Float16 scale;
  Float16 offset;
  Codes<kBits> codes;
};

struct Q8_0 {
  static constexpr std::string_view kName = "q8_0";
  static constexpr std::size_t kValues = kBlock;

  void encode(Values<kBlock> x) {
    const float step = std::abs(signed_peak(x)) / 127;
    scale = narrow_scale(kName, step);
    std::ranges::transform(x, codes.begin(), [multiplier = inverse(step)](float value) {
      // Rounds halves away from zero, as std::round does, without a call for each value.
      constexpr float kBelowHalf = 0x1.fffffep-2F;
      const float scaled = value * multiplier;
      return static_cast<std::int8_t>(scaled + std::copysign(kBelowHalf, scaled));
    });
  }

  void decode(std::span<float, kBlock> x) const {
    std::ranges::transform(codes, x.begin(), [step = static_cast<float>(scale)](std::int8_t code) {
      return static_cast<float>(code) * step;
    });
  }

  Float16 scale;
  std::array<std::int8_t, kBlock> codes;
};

}  // namespace

constinit const BlockCodec kQ4_0 = codec_of<Centered<4>>(2);
constinit const BlockCodec kQ5_0 = codec_of<Centered<5>>(6);
constinit const BlockCodec kQ4_1 = codec_of<Shifted<4>>(3);
constinit const BlockCodec kQ5_1 = codec_of<Shifted<5>>(7);
constinit const BlockCodec kQ8_0 = codec_of<Q8_0>(8);

}  // namespace nybble::gguf
