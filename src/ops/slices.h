#pragma once

#include "backends/primitives.h"
#include "nybble/ops/indexing.h"

namespace nybble {

/// The view that Python's slice gives along `axis`, which counts from the front. The step is not 0.
Tensor clamped_slice(const Tensor& x, Index axis, const Slice& range);

/// `x` if it is plain, and otherwise its values in a copy. That is read-only, since a write to what
/// looks like a view would be lost.
Tensor plain(const Tensor& x);

/// `x`, dequantized or unpacked once now if each of the slices between `cuts` would have to do so.
/// There is at least one cut.
Tensor sliceable(const Tensor& x, Index axis, const Shape& cuts);

/// The view of `size` positions of `x` that `at` describes.
Tensor slice_of_size(const Tensor& x, const primitive::Slice& at, Index size);

/// Zeros of `shape`, with `part` where `at` describes. This and slicing are each other's gradient.
Tensor unslice(const Tensor& part, const primitive::Slice& at, const Shape& shape);

}  // namespace nybble
