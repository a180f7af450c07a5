#pragma once

#include <string>

#include "backends/webgpu/kernels/gemm.h"

// Chooses the snippets through which the product kernels read their operands.
namespace nybble::webgpu {

class Dispatch;

/// That of the bias, and of the sums of a slice.
DType dtype_of(Sums sums);

/// The terms that a lane reads at a time.
Index chunk_depth(Sums sums);

/// Whether neighbouring rows of plain `matrices` lie closer together than neighbouring columns.
bool lies_turned(const Array& matrices);

/// Gives `name_position(matrix, row, column)`, of products/matrices.wgsl.
void describe_matrices(Dispatch& dispatch, const std::string& name, const Array& matrices,
                       const Gemm& gemm);

/// Gives the arithmetic, and a and b, to products/few_rows.wgsl. It may replace either operand with
/// a copy that the kernel can read.
void bind_as_chunks(Dispatch& dispatch, Gemm& gemm);

/// The same for products/tiled.wgsl.
void bind_as_tiles(Dispatch& dispatch, Gemm& gemm);

}  // namespace nybble::webgpu
