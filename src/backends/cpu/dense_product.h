#pragma once

#include <optional>

#include "backends/cpu/dense_panel.h"

namespace nybble::cpu {

/// out = left * right^T + bias, for plain matrices of any strides.
///
/// The operands share a dtype, except that float32 may stand beside a 16-bit float. int8 is summed
/// in int32, other integers in int64, and floats in at least float32. The bias has the shape of
/// `out` and the dtype of the sums, to which it is added last.
void multiply_dense(const Matrix& left, const Matrix& right, const std::optional<Matrix>& bias,
                    const Matrix& out);

/// One row of the dtype of `out`, as a bias for each of its rows. Nothing if `row` is null.
inline std::optional<Matrix> bias_rows(std::byte* row, const Matrix& out) {
  if (row == nullptr) return std::nullopt;
  return Matrix{row, out.dtype, out.rows, out.columns, 0, 1};
}

}  // namespace nybble::cpu
