#pragma once

#include <cstdint>
#include <optional>

#include "nybble/ops/products.h"

namespace nybble {

/// What becomes of the losses of the rows.
enum class Reduction : std::uint8_t {
  kMean,  ///< Over the targets that are not ignored; 0 if all are.
  kSum,
  kNone,
};

struct LossOptions {
  Reduction reduction = Reduction::kMean;
  /// A row with this target has a loss of 0 and no gradient, whatever its logits.
  std::int64_t ignore_index = -100;
};

/// -log(softmax(logits)[target]) for `logits` [..., V] and integer `targets` [...], in at least
/// float32.
///
/// @throws IndexError for a target outside [0, V) that is not ignored.
Tensor cross_entropy(const Tensor& logits, const Tensor& targets, const LossOptions& options = {});

/// `cross_entropy` of `linear(x, w, product)`. It holds the logits of only a few rows at a time,
/// and `backward` computes them again.
Tensor linear_cross_entropy(const Tensor& x, const Tensor& w, const Tensor& targets,
                            const LinearOptions& product = {}, const LossOptions& options = {});

}  // namespace nybble
