#pragma once

#include <memory>
#include <vector>

#include "tensor/node.h"

// The reverse pass. It records its own work unless the calling thread is under NoGrad.
namespace nybble {

/// The gradient of each of `inputs`, given a cotangent for each of `outputs`. It is undefined for
/// an input that they do not depend on. Nothing flows on through nodes older than `floor`.
std::vector<Tensor> differentiate(Tensors outputs, Tensors cotangents, Tensors inputs,
                                  std::uint64_t floor = 0);

struct VariableGradients {
  std::vector<std::pair<Node*, Tensor>> gradients;
  std::vector<Node*> visited;  ///< All live as long as the output's history does.
};

/// The gradients of all the variables that `output` depends on.
VariableGradients differentiate_variables(const Tensor& output, const Tensor& cotangent);

/// A view of all of `x`, with a recorded step of its own.
Tensor alias(const Tensor& x);

}  // namespace nybble
