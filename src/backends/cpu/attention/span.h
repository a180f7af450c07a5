#pragma once

#include <algorithm>

#include "backends/cpu/kernels.h"

namespace nybble::cpu::attention {

/// Keys are taken in tiles of this many, fixed by absolute position.
inline constexpr Index kKeyTile = 256;

/// Consecutive rows or keys.
struct Span {
  Index first = 0;
  Index end = 0;

  Index size() const { return end - first; }
  bool empty() const { return end <= first; }
  Index panels() const { return ceil_div(size(), kPanel); }

  /// The part inside `bounds`. It lies inside them even if it is empty.
  Span within(Span bounds) const {
    return {std::clamp(first, bounds.first, bounds.end), std::clamp(end, bounds.first, bounds.end)};
  }

  /// Extended to begin at a multiple of `unit`, unless it is empty.
  Span aligned(Index unit) const { return empty() ? *this : Span{first / unit * unit, end}; }

  /// Its part of the `index`-th run of `unit`.
  Span piece(Index index, Index unit) const { return within({index * unit, (index + 1) * unit}); }
};

/// Calls `body` with each piece of `span`, cut at the multiples of `unit`.
template <class Body>
void for_pieces(Span span, Index unit, const Body& body) {
  if (span.empty()) return;
  for (Index index = span.first / unit; index * unit < span.end; ++index)
    body(span.piece(index, unit));
}

}  // namespace nybble::cpu::attention
