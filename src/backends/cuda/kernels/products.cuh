#pragma once

#include "backends/cuda/kernels/matrices.cuh"
#include "backends/cuda/kernels/operands.cuh"

// The kernels of a * b^T, for a [..., M, K] and b [..., N, K].
namespace nybble::cuda {

/// Without tensor cores: any strides, and float64 and every integer too. Sums run along K in order.
void multiply_plainly(const Array& a, const Array& b, const Result& result);

/// Up to this many rows of a, reading b is what takes the time.
inline constexpr int kFewRows = 8;

/// `a` is a plain float matrix.
void multiply_few_rows(const Array& a, const Weight& b, const Result& result);
/// `a` is stages, and `b` has levels. If `are_whole`, both have one scale for each row.
void multiply_few_rows(const CodeRows& a, const Weight& b, bool are_whole, const Result& result);

// On tensor cores.

/// Both are `aligned_rows` of float16, of bfloat16 or of int8.
void multiply_tiles(const Array& a, const Array& b, const Result& result);
/// Both are `as_planes`.
void multiply_plane_tiles(const Array& a, const Array& b, const Result& result);
/// Integer codes in one form. `b` comes from a weight that is stored as `encoding`.
void multiply_level_tiles(const CodeRows& a, const CodeRows& b, const Encoding& encoding,
                          const Result& result);
/// Stages of FP8 codes.
void multiply_fp8_tiles(const CodeRows& a, Element a_element, const CodeRows& b, Element b_element,
                        const Result& result);

}  // namespace nybble::cuda
