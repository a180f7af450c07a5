#include "backends/cpu/dense_panel.h"

#include <algorithm>
#include <cstring>

#include "backends/cpu/blocked.h"
#include "backends/cpu/convert.h"

namespace nybble::cpu {

void load_dense_panel(const Matrix& matrix, Index panel, Index first, Index count, DType dtype,
                      std::byte* out) {
  const Index top = panel * kPanel;
  const Index rows = std::min(kPanel, matrix.rows - top);
  const Index size = itemsize(dtype);

  if (rows == kPanel && matrix.column_stride == 1 && dtype == DType::kFloat32) {
    if (matrix.dtype == dtype) {
      kernels().interleave(matrix.at(top, first), matrix.row_stride * size, count, out);
      return;
    }
    alignas(64) std::byte converted[kChunkBytes];
    for (Index row = 0; row < rows; ++row) {
      convert({matrix.at(top + row, first), matrix.dtype}, {converted + row * count * size, dtype},
              count);
    }
    kernels().interleave(converted, count * size, count, out);
    return;
  }

  if (rows < kPanel) std::memset(out, 0, static_cast<std::size_t>(count * kPanel * size));
  if (rows == kPanel && matrix.row_stride == 1) {
    for (Index column = 0; column < count; ++column) {
      convert({matrix.at(top, first + column), matrix.dtype}, {out + column * kPanel * size, dtype},
              kPanel);
    }
    return;
  }
  for (Index row = 0; row < rows; ++row) {
    convert({matrix.at(top + row, first), matrix.dtype, matrix.column_stride},
            {out + row * size, dtype, kPanel}, count);
  }
}

}  // namespace nybble::cpu
