#pragma once

#include <array>
#include <cmath>
#include <cstring>
#include <span>
#include <string_view>

#include "core/half.h"
#include "formats/gguf/codec.h"

// What GGUF's block types share. A block type is a struct with the file's layout and
//   kName, kValues, encode(Values<kValues>) and decode(std::span<float, kValues>).
namespace nybble::gguf {

template <std::size_t kCount>
using Values = std::span<const float, kCount>;

/// Unpacked codes, one to a byte.
template <std::size_t kCount>
using Levels = std::array<std::uint8_t, kCount>;

/// `kCount` fields of `kBits` bits, in groups of `kGroup` bytes. The first kGroup fields fill the
/// lowest bits of a group's bytes, the next kGroup the bits above those, and so on. Every field of
/// every block type follows this pattern.
template <unsigned kBits, std::size_t kGroup, std::size_t kCount>
struct BitPlanes {
  /// Stores the bits of each level from bit `shift` up.
  void put(const Levels<kCount>& levels, unsigned shift = 0) {
    bytes = {};
    for_each_field([&](std::size_t item, std::size_t byte, unsigned bit) {
      bytes[byte] |= (levels[item] >> shift & kMask) << bit;
    });
  }

  /// `levels` with these fields added at bit `shift`.
  Levels<kCount> get(Levels<kCount> levels = {}, unsigned shift = 0) const {
    for_each_field([&](std::size_t item, std::size_t byte, unsigned bit) {
      levels[item] |= (bytes[byte] >> bit & kMask) << shift;
    });
    return levels;
  }

  std::array<std::uint8_t, kCount * kBits / 8> bytes;

 private:
  static constexpr unsigned kMask = (1U << kBits) - 1;

  template <class Body>
  static void for_each_field(const Body& body) {
    std::size_t item = 0;
    for (std::size_t group = 0; item < kCount; group += kGroup) {
      for (unsigned bit = 0; bit < 8; bit += kBits) {
        for (std::size_t byte = group; byte < group + kGroup; ++byte) body(item++, byte, bit);
      }
    }
  }
};

/// @throws FormatError if `scale` overflows float16.
Float16 narrow_scale(std::string_view format, float scale);

/// The first value of the largest magnitude, with its sign; +0 if all are zero.
float signed_peak(std::span<const float> values);

/// 1 / scale, or 0 if it is too small to invert. Such a scale is stored as zero anyway.
inline float inverse(float scale) { return std::isinf(1 / scale) ? 0 : 1 / scale; }

/// The integer nearest to `value`, ties to even, within [low, high]. NaN gives `low`.
inline int nearest(float value, int low, int high) {
  // Adding this rounds to an integer, without the call that std::rint is on a baseline x86.
  constexpr float kRounder = 0x1.8p23F;
  const auto lowest = static_cast<float>(low);
  const auto highest = static_cast<float>(high);
  const float bounded = value > lowest ? (value < highest ? value : highest) : lowest;
  return static_cast<int>((bounded + kRounder) - kRounder);
}

template <class Block>
constexpr BlockCodec codec_of(std::uint32_t type) {
  constexpr std::size_t kValues = Block::kValues;
  return {
      .type = type,
      .values = kValues,
      .bytes = sizeof(Block),
      .encode =
          [](std::span<const float> values, std::span<const float> /*importance*/,
             std::byte* blocks) {
            for (std::size_t i = 0; i < values.size() / kValues; ++i) {
              Block block{};
              block.encode(values.subspan(i * kValues).first<kValues>());
              std::memcpy(blocks + i * sizeof block, &block, sizeof block);
            }
          },
      .decode =
          [](const std::byte* blocks, std::span<float> values) {
            for (std::size_t i = 0; i < values.size() / kValues; ++i) {
              Block block;
              std::memcpy(&block, blocks + i * sizeof block, sizeof block);
              block.decode(values.subspan(i * kValues).first<kValues>());
            }
          },
  };
}

}  // namespace nybble::gguf
