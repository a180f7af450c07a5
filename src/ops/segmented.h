#pragma once

#include "nybble/options.h"
#include "nybble/tensor.h"

namespace nybble {

/// `segmented_linear` with one segment for each expert, in order. The caller vouches that `counts`
/// [E] are not negative and fit the rows, so no device waits to check them.
Tensor linear_by_expert(const Tensor& x, const Tensor& w, const Tensor& counts,
                        Activations activations);

}  // namespace nybble
