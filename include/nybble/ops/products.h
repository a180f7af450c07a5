#pragma once

#include <optional>
#include <span>
#include <vector>

#include "nybble/options.h"
#include "nybble/tensor.h"

namespace nybble {

/// The matrix product, as NumPy's: leading axes broadcast, and a vector is a row on the left and
/// a column on the right. 16-bit floats are summed in float32. int8 by int8 gives exact int32.
///
/// @throws ShapeError if the inner sizes differ, or pass 131071 for int8.
Tensor matmul(const Tensor& a, const Tensor& b);

struct LinearOptions {
  std::optional<Tensor> bias;  ///< [N]
  Activations activations = Activations::kFloat;
};

/// `x` times the transpose of `w`, plus a bias.
///
/// `x` is [..., K] and `w` is [N, K], in any format, packed or not. Sums in at least float32. Each
/// row of the result depends on its own row of `x` alone, to the bit.
///
/// @throws ShapeError if the shapes do not match.
Tensor linear(const Tensor& x, const Tensor& w, const LinearOptions& options = {});

/// A weight with its bias.
struct Projection {
  Tensor weight;
  std::optional<Tensor> bias;
};

/// `linear` of one input with each of several weights. Gives the same bits as separate calls, but
/// prepares `x` once and hands the threads one piece of work.
std::vector<Tensor> linear_each(const Tensor& x, std::span<const Projection> projections,
                                Activations activations = Activations::kFloat);

}  // namespace nybble
