#pragma once

#include <optional>

#include "backends/primitives.h"
#include "tensor/tensor_impl.h"

// Views of a tensor that leave its blocks whole. Each gives nothing if `x` is not quantized, or if
// the view would cut a block. Where the codes would not be contiguous, they are a read-only copy.
namespace nybble {

std::optional<Array> quantized_reshape(const Tensor& x, const Shape& shape);
std::optional<Array> quantized_slice(const Tensor& x, const primitive::Slice& at, Index size);
std::optional<Array> quantized_transpose(const Tensor& x, const Axes& order);

/// Whether cutting `axis` of `x` before `position`, from 0 to its size, leaves every block whole.
bool is_block_boundary(const Tensor& x, Index axis, Index position);

}  // namespace nybble
