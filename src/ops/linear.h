#pragma once

#include "nybble/tensor.h"

namespace nybble {

/// `x` [..., N] times `w` [N, K], with no decoded copy of a `w` that is quantized or packed.
Tensor linear_transposed(const Tensor& x, const Tensor& w);

}  // namespace nybble
