#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "nybble/tensor.h"

// Operations on tracked tensors are recorded as they run. Every operation has a derivative or
// raises ContextError when one is asked for. For complex tensors a gradient is dL/dRe + i dL/dIm,
// as in PyTorch.
namespace nybble {

/// A tracked tensor, without history, on the storage of `x`. `backward` gives it a gradient.
/// @throws DTypeError unless `x` is float or complex.
Tensor variable(const Tensor& x);

/// Whether a recorded operation keeps the storage of `x` for its derivative. `backward` notices
/// in-place operations on such storage, but not writes through a pointer.
bool is_saved(const Tensor& x);

/// Stops recording on this thread until the end of the scope.
class NoGrad {
 public:
  NoGrad();
  ~NoGrad();
  NoGrad(const NoGrad&) = delete;
  NoGrad& operator=(const NoGrad&) = delete;

 private:
  bool previous_;
};

/// Records this thread's operations on untracked tensors too, until the end of the scope, so that
/// results can be differentiated by them. NoGrad overrides it.
class Trace {
 public:
  Trace();
  ~Trace();
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;

 private:
  bool previous_;
};

/// Keeps one computation's tensors apart from another's: an operation on tensors of two contexts
/// raises ContextError. Results belong to their operands' context. Ordinary tensors belong to
/// none, and mix with any.
class Context {
 public:
  Context();

  /// As `nybble::variable`, in this context.
  Tensor variable(const Tensor& x) const;
  /// An untracked tensor of this context, on the storage of `x`.
  Tensor constant(const Tensor& x) const;
  bool owns(const Tensor& x) const;

 private:
  std::uint64_t id_;
};

// These leave stored gradients and the recorded graph alone. Outside NoGrad their results are
// tracked, so they can be differentiated again. All but `try_grad` raise ContextError if `y` does
// not depend on an input.

/// The gradient of `y`, which has one real element.
Tensor grad(const Tensor& y, const Tensor& x);
std::vector<Tensor> grad(const Tensor& y, const std::vector<Tensor>& xs);
std::optional<Tensor> try_grad(const Tensor& y, const Tensor& x);

/// `cotangent`, which has the shape of `y`, times the Jacobian.
Tensor vjp(const Tensor& y, const Tensor& x, const Tensor& cotangent);
std::vector<Tensor> vjp(const Tensor& y, const std::vector<Tensor>& xs, const Tensor& cotangent);

/// The Jacobian times `tangent`, which has the shape of `x`.
Tensor jvp(const Tensor& y, const Tensor& x, const Tensor& tangent);
Tensor jvp(const Tensor& y, const std::vector<Tensor>& xs, const std::vector<Tensor>& tangents);

using TensorFunction = std::function<std::vector<Tensor>(const std::vector<Tensor>& inputs)>;

/// A function with a derivative of its own.
struct CustomOp {
  std::string name;
  /// Runs unrecorded. Every tracked tensor that it reads must be one of its inputs.
  TensorFunction forward;
  /// Gives each input's gradient, or nothing for zero. Written in nybble's operations, it also
  /// serves `jvp` and higher orders.
  std::function<std::vector<std::optional<Tensor>>(const std::vector<Tensor>& inputs,
                                                   const std::vector<Tensor>& outputs,
                                                   const std::vector<Tensor>& cotangents)>
      vjp;

  std::vector<Tensor> operator()(const std::vector<Tensor>& inputs) const;
};

/// `function(inputs)`, without keeping what lies between: the backward pass runs it again. Tracked
/// tensors that it captures get their gradients too, and it draws the same random numbers.
///
/// The backward pass raises ContextError if the function then reads other tensors or changed ones.
std::vector<Tensor> checkpoint(const TensorFunction& function, const std::vector<Tensor>& inputs);

}  // namespace nybble
