#pragma once

#include "backends/array.h"
#include "backends/cpu/kernels.h"

namespace nybble::cpu {

/// How one kind of matrix is cut into steps along K, and what a row has in a step.
///
/// A step holds the kPanel rows' leading numbers, one number after another, and then their other
/// bytes, interleaved in units. packed_blocks.h shows the steps as structs.
struct Packing {
  WeightKernels Kernels::* kernels;
  Index values;
  Index row_bytes;  ///< Before packing.
  /// How many of those bytes are 16-bit numbers that lead the step, and whether they ended the
  /// row's.
  Index half_bytes = 0;
  bool has_halves_last = false;
  Index unit = 4;
};

/// That of a quantized, float32, float16 or bfloat16 matrix, or null if it has no fast paths.
/// Packing leaves the bytes of such a matrix in the order in which they were.
const Packing* packing_of(const Array& matrix);

/// The fast paths for float32, float16 or bfloat16.
const WeightKernels& float_kernels(DType dtype);

/// Those of any matrix, or null.
const WeightKernels* weight_kernels(const Array& matrix);

}  // namespace nybble::cpu
