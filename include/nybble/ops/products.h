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
/// `bias` broadcasts to the result, and is added to the sums before they are rounded.
///
/// @throws ShapeError if the inner sizes differ, or pass 131071 for int8.
/// @throws DTypeError for a float bias on integers, or a complex one on real numbers.
Tensor matmul(const Tensor& a, const Tensor& b, const std::optional<Tensor>& bias = {});

struct LinearOptions {
  std::optional<Tensor> bias;  ///< [N], or [E, N] for `segmented_linear`.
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

/// `linear` for a mixture of experts: the s-th run of `counts[s]` rows of `x` is multiplied by the
/// weight `w[indices[s]]`, and gets that expert's bias.
///
/// `x` is [M, K] and `w` is [E, N, K], in any format; `indices` and `counts` are integer vectors of
/// one length. Experts may repeat, be absent or come in any order. A segment with a negative index
/// is ignored, and takes no rows. Rows that no segment reaches give zeros.
///
/// @throws ShapeError if the shapes do not match, or the counts pass the rows.
/// @throws IndexError for an index of E or more; ValueError for a negative count.
Tensor segmented_linear(const Tensor& x, const Tensor& w, const Tensor& indices,
                        const Tensor& counts, const LinearOptions& options = {});

}  // namespace nybble
