#pragma once

#include "backends/primitives.h"
#include "nybble/tensor.h"

namespace nybble {

/// The view of `size` positions of `x` that `at` describes.
Tensor slice_of_size(const Tensor& x, const primitive::Slice& at, Index size);

/// Zeros of `shape`, with `part` where `at` describes. This and slicing are each other's gradient.
Tensor unslice(const Tensor& part, const primitive::Slice& at, const Shape& shape);

}  // namespace nybble
