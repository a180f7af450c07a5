#pragma once

#include <cstdint>

#include "nybble/tensor.h"

// Diagonals and triangles. `offset` names a diagonal: 0 is the main one, and those above it are
// positive.
namespace nybble {

/// A view without `axis1` and `axis2`, whose last axis runs along a diagonal of those two.
Tensor diagonal(const Tensor& x, std::int64_t offset = 0, std::int64_t axis1 = 0,
                std::int64_t axis2 = 1);

/// Square matrices, on `axis1` and `axis2` of the result, with the last axis of `x` on a diagonal
/// and zero elsewhere.
Tensor diag_embed(const Tensor& x, std::int64_t offset = 0, std::int64_t axis1 = -2,
                  std::int64_t axis2 = -1);

/// `diagonal` of a matrix, or `diag_embed` of a vector.
Tensor diag(const Tensor& x, std::int64_t offset = 0);

/// The sum along a diagonal.
Tensor trace(const Tensor& x, std::int64_t offset = 0, std::int64_t axis1 = 0,
             std::int64_t axis2 = 1);

/// `x` [..., M, N] with zeros above a diagonal.
Tensor tril(const Tensor& x, std::int64_t offset = 0);
/// `x` [..., M, N] with zeros below a diagonal.
Tensor triu(const Tensor& x, std::int64_t offset = 0);

}  // namespace nybble
