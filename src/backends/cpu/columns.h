#pragma once

#include <algorithm>

#include "backends/array.h"
#include "core/parallel.h"

namespace nybble::cpu {

inline constexpr Index kBandColumns = 256;

/// Shares contiguous `x` [A, N, B] out among threads in bands of whole columns, for kernels that
/// must walk down N in order. Calls `body(a, first_column, columns)` for each band.
inline void for_each_band(const Array& x, FunctionRef<void(Index, Index, Index)> body) {
  const Index width = x.shape[2];
  const Index bands = ceil_div(width, kBandColumns);
  const Index cost = x.shape[1] * std::min(width, kBandColumns);
  parallel_ranges(x.shape[0] * bands, cost, [&](Index begin, Index end) {
    for (Index band = begin; band < end; ++band) {
      const Index column = band % bands * kBandColumns;
      body(band / bands, column, std::min(kBandColumns, width - column));
    }
  });
}

}  // namespace nybble::cpu
