#pragma once

#include <initializer_list>
#include <span>
#include <vector>

#include "backends/primitives.h"
#include "core/function_ref.h"
#include "tensor/op.h"
#include "tensor/tensor_impl.h"

// Every operation passes through here once it has validated its arguments. An optional input
// that is absent is an undefined Tensor.
namespace nybble {

/// Checks that the inputs share a device and a context, allocates the output, runs the device's
/// kernel or else the op's decomposition, and records the call if an input is tracked.
Tensor dispatch(const Op& op, const Primitive& primitive, Tensors inputs, const TensorSpec& output);

inline Tensor dispatch(const Op& op, const Primitive& primitive,
                       std::initializer_list<Tensor> inputs, const TensorSpec& output) {
  return dispatch(op, primitive, Tensors(inputs.begin(), inputs.size()), output);
}

/// For an op with several outputs.
std::vector<Tensor> dispatch_many(const Op& op, const Primitive& primitive, Tensors inputs,
                                  std::span<const TensorSpec> outputs);

/// For an op that writes into tensors that exist. Such a write is never recorded.
/// @throws ContextError if it would have to be.
void dispatch_into(const Op& op, const Primitive& primitive, std::initializer_list<Tensor> inputs,
                   std::initializer_list<Tensor> targets);

/// Uninitialized storage for `dispatch_into` to fill from `inputs`. In a graph it is planned.
Tensor allocate_target(const Op& op, std::initializer_list<Tensor> inputs, const TensorSpec& spec);

/// For an op whose result is `view`, another layout of the storage of `x`.
Tensor dispatch_view(const Op& op, const Primitive& primitive, const Tensor& x, Array view);

/// For an op whose kernel takes other operands than the op does. `compute` runs unrecorded and
/// gives a new tensor, which is recorded as the op's result.
Tensor dispatch_composite(const Op& op, const Primitive& primitive,
                          std::initializer_list<Tensor> inputs, FunctionRef<Tensor()> compute);

}  // namespace nybble
