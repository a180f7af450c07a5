#pragma once

#include <cstddef>
#include <span>

#include "core/integers.h"
#include "nybble/dtype.h"

namespace nybble {

/// ccv's palette blob: blocks without padding between them, each 2^bits entries and then an index
/// for every value, most significant bit first. A partial last block has a whole palette, and its
/// indices are padded with zeros to a whole group.
struct PaletteLayout {
  Index bits;   ///< 4 to 8.
  Index block;  ///< Values that share a palette; a multiple of group().
  DType dtype;  ///< Of the entries: float16, bfloat16, float32 or float64.

  /// The fewest indices that fill whole bytes: 2, 8, 4, 8 and 1 for 4 to 8 bits.
  Index group() const;

  /// The size of a blob of that many values.
  Index bytes(Index values) const;

  /// Writes one block of 1 to `block` finite values (the caller has checked), every byte of it.
  ///
  /// The entries are the means of the optimal clusters, ascending. They round to nearest, where ccv
  /// truncates to float16. Too few distinct values take the highest entries and leave the rest
  /// zero.
  void encode_block(std::span<const double> values, std::byte* out) const;

  /// Writes values [first, first + count) of the blob, as `dtype`. Takes any `first` and `count`,
  /// assumes no alignment and reads no byte outside bytes(first + count).
  void decode(const std::byte* blob, Index first, Index count, void* out) const;
};

}  // namespace nybble
