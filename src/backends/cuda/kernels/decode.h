#pragma once

#include "backends/array.h"

namespace nybble::cuda {

/// Part of an array, with all axes but the last as rows.
struct Window {
  const Index* ids = nullptr;  ///< On the device: the rows, if they are not those from `first_row`.
  Index first_row = 0;
  Index first_column = 0;  ///< A multiple of 16.
};

/// Fills the contiguous float matrix `y` from a window on `x`, which is quantized or packed.
void decode(const Array& x, const Window& window, const Array& y);

}  // namespace nybble::cuda
