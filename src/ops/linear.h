#pragma once

#include "nybble/options.h"
#include "nybble/tensor.h"

namespace nybble {

/// `x` [..., N] times `w` [N, K], with no decoded copy of a `w` that is quantized or packed.
Tensor linear_transposed(const Tensor& x, const Tensor& w);

/// Whether the device's `linear` takes `x` as it is stored: as FP8 codes, say.
bool multiplies_stored(const Tensor& x, const Tensor& w, Activations activations);

}  // namespace nybble
