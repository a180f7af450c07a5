#pragma once

#include <optional>
#include <string>
#include <vector>

#include "nybble/options.h"
#include "nybble/tensor.h"

namespace nybble {

/// One matrix [N, K] for each expert of a layer.
struct Experts {
  /// Of the weights in the checkpoint: one for each expert, or one for a stack of them all.
  std::vector<std::string> names;
  /// [experts, N, K], in order. There are several only where no one encoding holds all exactly.
  std::vector<Tensor> stacks;
  /// [E]: what multiplies each expert's products, if each has a tensor scale of its own.
  std::optional<Tensor> scales;
  Activations activations = Activations::kFloat;

  /// Multiplies the rows of `x` [M, K], which are sorted by expert, `counts` [E] to each.
  Tensor operator()(const Tensor& x, const Tensor& counts) const;
};

/// The stacks and scales of matrices of one shape, on the CPU. Nothing is quantized again.
Experts stack_experts(const std::vector<Tensor>& matrices);

}  // namespace nybble
