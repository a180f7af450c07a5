#pragma once

#include "backends/cpu/isa/simd.h"

// For a lambda that works on a tile's registers.
#define NYBBLE_INLINE __attribute__((always_inline))

// What the register tiles of products share.
namespace nybble::cpu::NYBBLE_ISA {

/// Calls `body.operator()<rows, panels>()` with the size of `work`.
template <Index kMostRows, Index kMostPanels, class Body>
void with_tile_size(const TileWork& work, const Body& body) {
  with_constant<kMostRows>(work.rows, [&]<Index kRows>() {
    with_constant<kMostPanels>(
        work.panel_count, [&]<Index kPanels>() { body.template operator()<kRows, kPanels>(); });
  });
}

template <class T>
const T* left_row(const TileWork& work, Index row) {
  return reinterpret_cast<const T*>(work.left.data + row * work.left.stride);
}

/// Calls `body(i)` for each i below `count`, and fetches one address of `ahead` with each call.
template <class Body>
[[gnu::always_inline]] inline void for_each_fetching(Index count, const Lookahead& ahead,
                                                     const Body& body) {
  const std::byte* round = ahead.from;
  Index i = 0;
  for (; i + kRound <= count; round += ahead.advance) {
    const std::byte* address = round;
#pragma GCC unroll 2
    for (const Index end = i + kRound; i < end; ++i, address += ahead.stride) {
      prefetch<2>(address, 0, 1);
      body(i);
    }
  }
#pragma GCC unroll 1
  for (; i < count; ++i) body(i);
}

}  // namespace nybble::cpu::NYBBLE_ISA
