#pragma once

#include <algorithm>

#include "backends/primitives.h"

// An int8 KV cache has one array of scales, [2, B, H, capacity / 16, 16 * blocks]. Those of the
// keys come first, as [blocks][16] for each group of positions, and then those of the values, as
// [16][blocks]. So each lies as its codes do.
namespace nybble::primitive {

/// This many values of one position and head share a scale. A few channels of a key are often far
/// larger than the rest, and spoil only their own block.
inline constexpr Index kCacheBlock = 32;

inline Index cache_blocks(Index key_size, Index value_size) {
  return ceil_div(std::max(key_size, value_size), kCacheBlock);
}

}  // namespace nybble::primitive
