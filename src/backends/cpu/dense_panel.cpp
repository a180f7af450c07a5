#include "backends/cpu/dense_panel.h"

#include <algorithm>
#include <cstring>

#include "backends/cpu/blocked.h"
#include "backends/cpu/convert.h"
#include "backends/cpu/panels.h"
#include "backends/cpu/strided.h"

namespace nybble::cpu {
namespace {

constexpr Index kFloatStep = kPanel * sizeof(float);

// Copies kPanel neighbouring values from each of `count` places. A fixed size needs no call.
template <Index kSize>
void gather_columns(ByteRows columns, Index count, std::byte* out) {
  for (Index i = 0; i < count; ++i) {
    std::memcpy(out + i * kPanel * kSize, columns.data + i * columns.stride, kPanel * kSize);
  }
}

// A whole panel of float32 or 16-bit floats whose rows are neighbours, as float32.
void load_float_columns(const Matrix& matrix, Index top, Index first, Index count, std::byte* out) {
  const ByteRows columns = matrix.transposed().rows_from(first, top);
  if (matrix.dtype == DType::kFloat32) {
    gather_columns<4>(columns, count, out);
    return;
  }
  alignas(64) std::byte halves[kChunkBytes / 2];
  gather_columns<2>(columns, count, halves);
  convert({halves, matrix.dtype}, {out, DType::kFloat32}, count * kPanel);
}

// The same for contiguous rows.
void load_float_rows(const Matrix& matrix, Index top, Index first, Index count, std::byte* out) {
  if (const auto fused = float_kernels(matrix.dtype).rows_to_floats) {
    fused(matrix.rows_from(top, first), count, reinterpret_cast<float*>(out));
  } else if (matrix.dtype == DType::kFloat32) {
    kernels().interleave(matrix.rows_from(top, first), count, out, kFloatStep);
  } else {
    alignas(64) float widened[kChunkBytes / sizeof(float)];
    for (Index row = 0; row < kPanel; ++row) {
      convert({matrix.at(top + row, first), matrix.dtype}, {widened + row * count, DType::kFloat32},
              count);
    }
    kernels().interleave({reinterpret_cast<std::byte*>(widened), count * 4}, count, out,
                         kFloatStep);
  }
}

}  // namespace

Matrix matrix_of(const Array& array, Index index) {
  const Index rank = array.ndim() - 2;
  return {array.data() + offset_of(array, rank, index) * itemsize(array.dtype),
          array.dtype,
          array.shape[rank],
          array.shape[rank + 1],
          array.strides[rank],
          array.strides[rank + 1]};
}

void load_dense_panel(const Matrix& matrix, Index panel, Index first, Index count, DType dtype,
                      std::byte* out) {
  const Index top = panel * kPanel;
  const Index rows = std::min(kPanel, matrix.rows - top);
  const Index size = itemsize(dtype);
  const bool is_fast = rows == kPanel && dtype == DType::kFloat32 && widened(matrix.dtype) == dtype;
  if (is_fast && matrix.column_stride == 1) {
    load_float_rows(matrix, top, first, count, out);
  } else if (is_fast && matrix.row_stride == 1) {
    load_float_columns(matrix, top, first, count, out);
  } else if (rows == kPanel && matrix.row_stride == 1) {
    for (Index column = 0; column < count; ++column) {
      convert({matrix.at(top, first + column), matrix.dtype}, {out + column * kPanel * size, dtype},
              kPanel);
    }
  } else {
    if (rows < kPanel) std::memset(out, 0, static_cast<std::size_t>(count * kPanel * size));
    for (Index row = 0; row < rows; ++row) {
      convert({matrix.at(top + row, first), matrix.dtype, matrix.column_stride},
              {out + row * size, dtype, kPanel}, count);
    }
  }
}

Lookahead dense_panel_source(const Matrix& matrix, Index panel, Index first, Index round) {
  const Index size = itemsize(matrix.dtype);
  const Index stride = matrix.column_stride == 1 ? matrix.row_stride : matrix.column_stride;
  return {matrix.at(panel * kPanel, first), stride * size, round * matrix.column_stride * size};
}

void place_dense_rows(const Matrix& rows, DType dtype, std::byte* out, Index stride) {
  const Index size = itemsize(dtype);
  Index done = 0;
  if (rows.rows == kPanel && rows.row_stride == 1 && dtype == DType::kFloat32) {
    // Read row by row, these would take a cache line for each value.
    for (; done + kPanel <= rows.columns; done += kPanel) {
      alignas(64) std::byte square[kPanel * kFloatStep];
      load_float_columns(rows, 0, done, kPanel, square);
      kernels().interleave({square, kFloatStep}, kPanel, out + done * size, stride);
    }
  }
  for (Index row = 0; row < rows.rows; ++row) {
    convert({rows.at(row, done), rows.dtype, rows.column_stride},
            {out + row * stride + done * size, dtype}, rows.columns - done);
  }
}

}  // namespace nybble::cpu
