#pragma once

#include <array>
#include <cstdint>

#include "formats/gguf/lanes.h"

namespace nybble::gguf {

/// Unpacked codes, one to a byte.
template <std::size_t kCount>
using Codes = std::array<std::uint8_t, kCount>;

/// `kCount` fields of `kBits` bits, in groups of `kGroup` bytes. The first kGroup fields fill the
/// lowest bits of a group's bytes, the next kGroup the bits above those, and so on. Every field of
/// every block type follows this pattern. A field holds the bits of a code from `kShift` up.
template <unsigned kBits, std::size_t kGroup, std::size_t kCount, unsigned kShift = 0>
struct BitPlanes {
  void put(const Codes<kCount>& codes) {
    bytes = {};
    if constexpr (kGroup >= kRun) {
#pragma GCC unroll 16
      for (std::size_t i = 0; i < kCount; i += kRun) {
        const Bytes fields = move_fields(load<Bytes>(&codes[i]), kShift, bit_of(i));
        store(&bytes[byte_of(i)], load<Bytes>(&bytes[byte_of(i)]) | fields);
      }
    } else if constexpr (kIsBitString) {
      for (std::size_t i = 0; i < kCount; i += 8) {
        // The product gathers bit 0 of each of eight bytes in its top byte.
        const std::uint64_t fields = load<std::uint64_t>(&codes[i]) >> kShift & kEachByte;
        bytes[i / 8] = fields * 0x0102'0408'1020'4080U >> 56;
      }
    } else {
      for (std::size_t i = 0; i < kCount; ++i) {
        bytes[byte_of(i)] |= (codes[i] >> kShift & kMask) << bit_of(i);
      }
    }
  }

  /// This field's share of code `i`.
  int at(std::size_t i) const { return (bytes[byte_of(i)] >> bit_of(i) & kMask) << kShift; }

  /// The same for the run of codes from `first`. Fast where `first` is a constant.
  Bytes run(std::size_t first) const {
    if constexpr (kIsBitString) {
      using Words [[gnu::vector_size(16)]] = std::uint64_t;
      const Words copies = {bytes[first / 8] * kEachByte, bytes[first / 8 + 1] * kEachByte};
      constexpr Bytes kOwnBit = {1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128};
      return std::bit_cast<Bytes>((std::bit_cast<Bytes>(copies) & kOwnBit) == kOwnBit) & kCodeMask;
    } else if constexpr (kGroup < kRun) {
      // Each four fields lie in adjacent bytes, at one bit.
      static_assert(kGroup % 4 == 0);
      const auto four = [&](std::size_t i) {
        return load<std::int32_t>(&bytes[byte_of(first + i)]) >> bit_of(first + i);
      };
      return move_fields(std::bit_cast<Bytes>(Ints{four(0), four(4), four(8), four(12)}), 0,
                         kShift);
    } else {
      return move_fields(load<Bytes>(&bytes[byte_of(first)]), bit_of(first), kShift);
    }
  }

  std::array<std::uint8_t, kCount * kBits / 8> bytes;

 private:
  static constexpr unsigned kMask = (1U << kBits) - 1;
  static constexpr std::uint8_t kCodeMask = kMask << kShift;
  static constexpr std::size_t kPlanes = 8 / kBits;
  static constexpr bool kIsBitString = kBits == 1 && kGroup == 1;
  static constexpr std::uint64_t kEachByte = 0x0101'0101'0101'0101U;

  static std::size_t byte_of(std::size_t i) { return i / (kGroup * kPlanes) * kGroup + i % kGroup; }
  static unsigned bit_of(std::size_t i) { return i / kGroup % kPlanes * kBits; }

  // SSE2 cannot shift bytes. The mask removes what a wider shift brings in from a neighbor.
  static Bytes move_fields(Bytes source, unsigned from_bit, unsigned to_bit) {
    const auto pairs = std::bit_cast<Shorts>(source);
    const Shorts moved =
        from_bit > to_bit ? pairs >> (from_bit - to_bit) : pairs << (to_bit - from_bit);
    const auto mask = static_cast<std::uint8_t>(kMask << to_bit);
    return std::bit_cast<Bytes>(moved) & mask;
  }
};

}  // namespace nybble::gguf
