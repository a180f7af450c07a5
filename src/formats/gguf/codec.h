#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "core/integers.h"
#include "formats/levels.h"

namespace nybble::gguf {

/// Turns values into one of GGUF's block types and back. The functions take whole blocks, and
/// assume no alignment of `blocks`.
struct BlockCodec {
  std::uint32_t type;  ///< The number in a GGUF file.
  Index values;        ///< In a block: a power of two, up to 256.
  Index bytes;         ///< Of a block.

  /// The caller has checked that `values` are finite. `importance` is empty, or one finite weight
  /// >= 0 for each value; the squared error is then weighted by it. No block depends on another.
  /// @throws FormatError if a scale overflows float16.
  void (*encode)(std::span<const float> values, std::span<const float> importance,
                 std::byte* blocks);
  void (*decode)(const std::byte* blocks, std::span<float> values);

  LevelSpec spec;
  /// The scalings that `encode` would store, one for each part.
  void (*choose)(std::span<const float> values, std::span<const float> importance,
                 std::span<Scaling> scalings);
  /// Packs scalings, whose units are those of `choose`, and a level for each value.
  void (*write)(std::span<const Scaling> scalings, std::span<const float> levels,
                std::byte* blocks);
};

extern const BlockCodec kQ4_0, kQ4_1, kQ5_0, kQ5_1, kQ8_0, kQ2_K, kQ3_K, kQ4_K, kQ5_K, kQ6_K,
    kIq4Nl, kIq4Xs;

}  // namespace nybble::gguf
