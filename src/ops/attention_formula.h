#pragma once

#include <array>

#include "tensor/op.h"

// Attention in other ops, with the whole matrix of scores. It serves float64, devices without the
// kernels, and derivatives past the first. `inputs` are q, k, v and the mask, which may be absent.
namespace nybble {

/// The output and the log-sum-exp.
std::array<Tensor, 2> attention_formula(const primitive::Attention& params, Tensors inputs);

/// The gradient of input `index`, from the cotangents of those two.
Tensor attention_gradient_formula(const primitive::Attention& params, Tensors inputs,
                                  Tensors cotangents, std::size_t index);

/// Each vector as its int8 codes times its scale, for a device without int8 kernels. The gradient
/// passes straight through.
Tensor with_int8_values(const Tensor& x);

}  // namespace nybble
