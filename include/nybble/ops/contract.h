#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "nybble/tensor.h"

// Sums of products over any axes. All run on `matmul` and have its dtypes, so int8 operands give
// int32.
namespace nybble {

/// The part that one operand plays in `dot_general`.
struct DotAxes {
  Axes contracting;  ///< Summed over, each with the other operand's at the same place in the list.
  Axes batch;        ///< Walked in step with the other operand's.
  bool conjugate = false;
};

/// The result has the batch axes, then the other axes of `a`, then those of `b`.
/// @throws ShapeError if paired axes differ in size, or an axis is given twice.
Tensor dot_general(const Tensor& a, const Tensor& b, const DotAxes& of_a, const DotAxes& of_b);

/// Sums over the last axis of `a` and the last but one of `b`, or its only one. A scalar
/// multiplies.
Tensor dot(const Tensor& a, const Tensor& b);

/// Sums over the last `count` axes of `a` and the first `count` of `b`.
Tensor tensordot(const Tensor& a, const Tensor& b, std::int64_t count = 2);
Tensor tensordot(const Tensor& a, const Tensor& b, const Axes& axes_a, const Axes& axes_b);

/// Every element of `a` times every element of `b`, as a matrix.
Tensor outer(const Tensor& a, const Tensor& b);

/// The sum of conj(a) * b, with both flattened.
Tensor vdot(const Tensor& a, const Tensor& b);

/// Einstein summation in NumPy's notation, such as "bij,bjk->bik", "ii" or "...i,...i". Axes of
/// size 1 broadcast. Operands are multiplied in pairs, the pair with the smallest result first.
///
/// @throws ValueError for a malformed equation; ShapeError if the operands do not fit it.
Tensor einsum(std::string_view equation, const std::vector<Tensor>& operands);

}  // namespace nybble
