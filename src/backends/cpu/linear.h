#pragma once

#include <span>

#include "backends/cpu/dense_panel.h"
#include "backends/cpu/weight.h"

// The products of float32 activations with weights in any layout. `x` and `out` are row-major.
namespace nybble::cpu {

/// `x` times the transpose of each weight, into that weight's output.
void multiply_weights(const Matrix& x, std::span<const Weight> weights, Activations activations);

/// out = x times matrix `index` of `w`, which is quantized or packed.
void multiply_transposed(const Matrix& x, const Array& w, Index index, const Matrix& out);

}  // namespace nybble::cpu
