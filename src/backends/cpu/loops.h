#pragma once

#include "backends/cpu/kernels.h"

// The best loop for each elementwise operation: the instruction set's, or else plain C++. `dtype`
// is never a 16-bit float, and is one that the op has accepted.
namespace nybble::cpu {

Loop unary_loop(primitive::UnaryOp op, DType dtype);
Loop binary_loop(primitive::BinaryOp op, DType dtype);
Loop select_loop(DType dtype);

}  // namespace nybble::cpu
