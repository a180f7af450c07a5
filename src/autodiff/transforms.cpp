#include "autodiff/engine.h"
#include "core/message.h"
#include "nybble/autodiff.h"
#include "nybble/ops/creation.h"
#include "nybble/ops/math.h"
#include "tensor/launch.h"
#include "tensor/recording.h"

namespace nybble {
namespace {

Tensor unit_cotangent(std::string_view op, const Tensor& y) {
  if (y.size() != 1) {
    throw ShapeError(message(op, ": the output has shape ", y.shape(),
                             "; expected one element. Sum it, or give a cotangent"));
  }
  if (!is_floating(y.dtype())) {
    throw DTypeError(message(op, ": the output is ", y.dtype(),
                             "; expected a real float, or a cotangent for a complex one"));
  }
  return ones_like(y);
}

// `direction` as a tangent or cotangent of `x`.
Tensor direction_for(std::string_view op, const Tensor& x, const Tensor& direction) {
  if (direction.shape() != x.shape()) {
    throw ShapeError(message(op, ": got a direction of shape ", direction.shape(),
                             " for a tensor of shape ", x.shape()));
  }
  if (!is_differentiable(x.dtype()) || (is_complex(direction.dtype()) && !is_complex(x.dtype()))) {
    throw DTypeError(message(op, ": a tensor of ", x.dtype(),
                             " has no derivative in a direction of ", direction.dtype()));
  }
  if (direction.device() != x.device()) {
    throw DeviceError(message(op, ": got a direction on ", direction.device(), " for a tensor on ",
                              x.device(), "; move them to one device"));
  }
  admit(op, std::array{x, direction});
  return direction.dequantize(x.dtype());
}

// Each gradient is undefined if `y` does not depend on that input.
std::vector<Tensor> pull_back(std::string_view op, const Tensor& y, const std::vector<Tensor>& xs,
                              const Tensor& cotangent) {
  for (const Tensor& x : xs) {
    admit(op, std::array{y, x});
    if (!is_differentiable(x.dtype())) {
      throw DTypeError(message(op, ": an input is ", x.dtype(),
                               "; only float and complex tensors have gradients"));
    }
  }
  const Tensor seed = direction_for(op, y, cotangent);
  std::vector<Tensor> gradients = differentiate({&y, 1}, {&seed, 1}, xs);
  // A rule may pass its cotangent on as it is, or broadcast. Callers get storage of their own.
  for (Tensor& gradient : gradients) {
    if (gradient.defined()) gradient = gradient.copy();
  }
  return gradients;
}

std::vector<Tensor> require_all(std::string_view op, std::vector<Tensor> gradients) {
  for (std::size_t i = 0; i < gradients.size(); ++i) {
    if (gradients[i].defined()) continue;
    throw ContextError(
        message(op, ": the output does not depend on input ", i,
                " by recorded operations; make it a variable before using it, outside no_grad"));
  }
  return gradients;
}

// Adds each term to its variable's gradient, or raises and leaves them all as they were. The old
// gradients go only at the end, and outside the locks: a deleter may run the user's code.
void add_to_variables(std::vector<std::pair<Node*, Tensor>> terms) {
  for (auto& [node, term] : terms) {
    term = term.copy();
    term.impl().context = node->context;  // An ordinary variable may serve several contexts.
  }
  std::size_t done = 0;
  try {
    for (auto& [node, term] : terms) {
      const std::scoped_lock lock(node->mutex);
      if (node->gradient.defined()) {
        if (predates_compile(node->gradient)) {
          throw ContextError(
              "backward: a variable has a grad from before compile, which every run would add to; "
              "clear it first");
        }
        term = node->gradient + term;
      }
      std::swap(node->gradient, term);
      ++done;
    }
  } catch (...) {
    for (auto& [node, old] : std::span(terms).first(done)) {
      const std::scoped_lock lock(node->mutex);
      std::swap(node->gradient, old);
    }
    throw;
  }
}

}  // namespace

std::vector<Tensor> grad(const Tensor& y, const std::vector<Tensor>& xs) {
  return require_all("grad", pull_back("grad", y, xs, unit_cotangent("grad", y)));
}

Tensor grad(const Tensor& y, const Tensor& x) { return grad(y, std::vector{x})[0]; }

std::optional<Tensor> try_grad(const Tensor& y, const Tensor& x) {
  const Tensor gradient = pull_back("grad", y, {x}, unit_cotangent("grad", y))[0];
  return gradient.defined() ? std::optional(gradient) : std::nullopt;
}

std::vector<Tensor> vjp(const Tensor& y, const std::vector<Tensor>& xs, const Tensor& cotangent) {
  return require_all("vjp", pull_back("vjp", y, xs, cotangent));
}

Tensor vjp(const Tensor& y, const Tensor& x, const Tensor& cotangent) {
  return vjp(y, std::vector{x}, cotangent)[0];
}

// The vjp is linear in its cotangent, and its transpose is the jvp: so differentiate it again.
Tensor jvp(const Tensor& y, const std::vector<Tensor>& xs, const std::vector<Tensor>& tangents) {
  if (xs.size() != tangents.size()) {
    throw ValueError(message("jvp: got ", xs.size(), " inputs and ", tangents.size(),
                             " tangents; expected one for each"));
  }
  std::vector<Tensor> directions(xs.size());
  for (std::size_t i = 0; i < xs.size(); ++i)
    directions[i] = direction_for("jvp", xs[i], tangents[i]);

  const Tensor probe = variable(direction_for("jvp", y, zeros_like(y)));
  std::vector<Tensor> pulled;
  {
    const ScopedRecording on(true);
    pulled = require_all("jvp", pull_back("jvp", y, xs, probe));
  }
  const Tensor pushed = differentiate(pulled, directions, {&probe, 1})[0];
  return pushed.defined() ? pushed.copy() : zeros_like(y);
}

Tensor jvp(const Tensor& y, const Tensor& x, const Tensor& tangent) {
  return jvp(y, std::vector{x}, std::vector{tangent});
}

void Tensor::backward(const std::optional<Tensor>& cotangent, bool retain_graph) const {
  if (!requires_grad()) {
    throw ContextError(
        "backward: the tensor is not tracked; compute it from a variable, outside no_grad");
  }
  const Tensor seed =
      direction_for("backward", *this, cotangent ? *cotangent : unit_cotangent("backward", *this));
  const std::shared_ptr<Node> history = impl().edge.node;  // Keeps every visited node alive.
  const NoGrad unrecorded;
  VariableGradients result = differentiate_variables(*this, seed);
  add_to_variables(std::move(result.gradients));
  if (retain_graph) return;
  for (Node* node : result.visited) {
    for (Slot& slot : node->slots) {
      SavedValues freed;  // After the lock: a deleter may run the user's code.
      const std::scoped_lock lock(node->mutex);
      freed = std::move(slot.saved);
    }
  }
}

}  // namespace nybble
