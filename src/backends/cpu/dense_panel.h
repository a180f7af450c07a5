#pragma once

#include "backends/array.h"
#include "backends/cpu/kernels.h"

namespace nybble::cpu {

/// A strided matrix. As an operand of a product, its columns are K: it is the left one, or the
/// right one transposed.
struct Matrix {
  std::byte* data;
  DType dtype;
  Index rows;
  Index columns;
  Index row_stride;  ///< In elements.
  Index column_stride;

  std::byte* at(Index row, Index column) const {
    return data + (row * row_stride + column * column_stride) * itemsize(dtype);
  }
  ByteRows rows_from(Index row, Index column) const {
    return {at(row, column), row_stride * itemsize(dtype)};
  }
  Matrix transposed() const { return {data, dtype, columns, rows, column_stride, row_stride}; }
  Matrix some_rows(Index first, Index count) const {
    return {at(first, 0), dtype, count, columns, row_stride, column_stride};
  }
};

/// One matrix of a plain array, whose leading axes count row-major.
Matrix matrix_of(const Array& array, Index index = 0);

/// A contiguous array, with its leading axes as rows.
inline Matrix rows_of(const Array& array) {
  const Index columns = row_length(array.shape);
  return {array.data(), array.dtype, row_count(array.shape), columns, columns, 1};
}

/// The rows and columns of `matrix` in those half-open ranges.
inline Matrix submatrix(const Matrix& matrix, Index top, Index bottom, Index left, Index right) {
  return {matrix.at(top, left), matrix.dtype,      bottom - top,
          right - left,         matrix.row_stride, matrix.column_stride};
}

inline Matrix float_matrix(float* values, Index rows, Index columns) {
  return {reinterpret_cast<std::byte*>(values), DType::kFloat32, rows, columns, columns, 1};
}

/// Writes `count` columns of one panel of `matrix` as [column][kPanel] of `dtype`, in at most
/// kChunkBytes. Rows past the edge are zero.
void load_dense_panel(const Matrix& matrix, Index panel, Index first, Index count, DType dtype,
                      std::byte* out);

/// Where a panel of `matrix` lies, from column `first` on, for a tile with `round` values a round.
Lookahead dense_panel_source(const Matrix& matrix, Index panel, Index first, Index round);

/// Writes up to kPanel rows as `dtype`, each contiguous and `stride` bytes apart.
void place_dense_rows(const Matrix& rows, DType dtype, std::byte* out, Index stride);

}  // namespace nybble::cpu
