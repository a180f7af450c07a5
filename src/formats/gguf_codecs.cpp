// GGUF's 32-value blocks: a float16 scale, then the codes.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "core/half.h"
#include "core/message.h"
#include "formats/codecs.h"
#include "nybble/error.h"

namespace nybble {
namespace {

constexpr std::size_t kBlock = 32;

Float16 narrow_scale(std::string_view format, float scale, float peak) {
  const Float16 narrow(scale);
  if (std::isinf(static_cast<float>(narrow))) {
    throw FormatError(message("quantize: a value of magnitude ", peak, " overflows the float16 ",
                              "scale of ", format, "; rescale the tensor or use int8"));
  }
  return narrow;
}

// A scale too small to invert is stored as zero anyway.
float inverse(float scale) { return std::isinf(1 / scale) ? 0 : 1 / scale; }

// Value i is the low half of byte i, and value i + 16 the high half. Code 8 is zero.
struct Q4Block {
  Float16 scale;
  std::array<std::uint8_t, kBlock / 2> codes;

  void encode(std::span<const float, kBlock> values) {
    // The first value of the largest magnitude gets code 0, so its sign decides the scale's.
    const float peak = finite_peak("q4_0", values);
    const auto is_peak = [peak](float value) { return std::abs(value) == peak; };
    const float step = (peak == 0 ? 0 : *std::ranges::find_if(values, is_peak)) / -8;
    scale = narrow_scale("q4_0", step, peak);
    const auto code = [multiplier = inverse(step)](float value) {
      return std::min(15, static_cast<int>(value * multiplier + 8.5F));
    };
    for (std::size_t i = 0; i < codes.size(); ++i) {
      codes[i] = static_cast<std::uint8_t>(code(values[i]) | code(values[i + codes.size()]) << 4);
    }
  }

  void decode(std::span<float, kBlock> values) const {
    const auto step = static_cast<float>(scale);
    for (std::size_t i = 0; i < codes.size(); ++i) {
      values[i] = static_cast<float>((codes[i] & 15) - 8) * step;
      values[i + codes.size()] = static_cast<float>((codes[i] >> 4) - 8) * step;
    }
  }
};

struct Q8Block {
  Float16 scale;
  std::array<std::int8_t, kBlock> codes;

  void encode(std::span<const float, kBlock> values) {
    const float peak = finite_peak("q8_0", values);
    const float step = peak / 127;
    scale = narrow_scale("q8_0", step, peak);
    const float multiplier = inverse(step);
    for (std::size_t i = 0; i < kBlock; ++i) {
      // Rounds halves away from zero, as std::round does, without a call for each value.
      constexpr float kBelowHalf = 0x1.fffffep-2F;
      const float scaled = values[i] * multiplier;
      codes[i] = static_cast<std::int8_t>(scaled + std::copysign(kBelowHalf, scaled));
    }
  }

  void decode(std::span<float, kBlock> values) const {
    const auto step = static_cast<float>(scale);
    for (std::size_t i = 0; i < kBlock; ++i) values[i] = static_cast<float>(codes[i]) * step;
  }
};

template <class Block>
void encode(std::span<const float> values, const EncodeRule& /*rule*/, RowBytes<std::byte> row) {
  for (std::size_t i = 0; i < values.size() / kBlock; ++i) {
    Block block;
    block.encode(values.subspan(i * kBlock).first<kBlock>());
    std::memcpy(row.codes + i * sizeof block, &block, sizeof block);
  }
}

template <class Block>
void decode(EncodedRow row, Index first, std::span<float> values) {
  for (std::size_t i = 0; i < values.size() / kBlock; ++i) {
    Block block;
    std::memcpy(&block, row.codes + (first / kBlock + i) * sizeof block, sizeof block);
    block.decode(values.subspan(i * kBlock).first<kBlock>());
  }
}

}  // namespace

constinit const Codec kQ4Codec = {encode<Q4Block>, decode<Q4Block>};
constinit const Codec kQ8Codec = {encode<Q8Block>, decode<Q8Block>};

}  // namespace nybble
