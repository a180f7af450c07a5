#pragma once

#include <initializer_list>
#include <span>
#include <vector>

#include "backends/primitives.h"
#include "tensor/op.h"
#include "tensor/tensor_impl.h"

// Every operation passes through here once it has validated its arguments. An optional input
// that is absent is an undefined Tensor.
namespace nybble {

using Tensors = std::span<const Tensor>;

/// Checks that the inputs share a device, allocates the output and runs the device's kernel.
Tensor dispatch(const Op& op, const Primitive& primitive, Tensors inputs, const TensorSpec& output);

inline Tensor dispatch(const Op& op, const Primitive& primitive,
                       std::initializer_list<Tensor> inputs, const TensorSpec& output) {
  return dispatch(op, primitive, Tensors(inputs.begin(), inputs.size()), output);
}

/// For an op with several outputs.
std::vector<Tensor> dispatch_many(const Op& op, const Primitive& primitive, Tensors inputs,
                                  std::span<const TensorSpec> outputs);

/// For an op that writes into tensors that exist.
void dispatch_into(const Op& op, const Primitive& primitive, std::initializer_list<Tensor> inputs,
                   std::initializer_list<Tensor> targets);

/// For an op whose result is `view`, another layout of the storage of `x`.
Tensor dispatch_view(const Op& op, const Primitive& primitive, const Tensor& x, Array view);

}  // namespace nybble
