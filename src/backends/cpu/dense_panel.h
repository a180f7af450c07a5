#pragma once

#include "backends/cpu/kernels.h"

namespace nybble::cpu {

/// A strided matrix whose columns are K: the left operand of a product, or the right one
/// transposed.
struct Matrix {
  const std::byte* data;
  DType dtype;
  Index rows;
  Index columns;
  Index row_stride;  ///< In elements.
  Index column_stride;

  const std::byte* at(Index row, Index column) const {
    return data + (row * row_stride + column * column_stride) * itemsize(dtype);
  }
};

/// Writes `count` columns of one panel of `matrix` as [column][kPanel] of `dtype`, in at most
/// kChunkBytes. Rows past the edge are zero.
void load_dense_panel(const Matrix& matrix, Index panel, Index first, Index count, DType dtype,
                      std::byte* out);

}  // namespace nybble::cpu
