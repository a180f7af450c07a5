// Which tensors are tracked, and when.

#include <utility>

#include "autodiff/engine.h"
#include "core/message.h"
#include "nybble/autodiff.h"
#include "tensor/dispatch.h"
#include "tensor/recording.h"

namespace nybble {
namespace {

const Op kAlias{.name = "alias", .rules = {kPassThrough}};

Node* variable_node(const Tensor& x) {
  Node* node = x.impl().edge.node.get();
  return node != nullptr && node->is_variable() ? node : nullptr;
}

}  // namespace

Tensor alias(const Tensor& x) {
  return dispatch_view(kAlias, primitive::Reshape{}, x, array_of(x));
}

NoGrad::NoGrad() : previous_(std::exchange(thread_mode().no_grad, true)) {}
NoGrad::~NoGrad() { thread_mode().no_grad = previous_; }

Trace::Trace() : previous_(std::exchange(thread_mode().trace, true)) {}
Trace::~Trace() { thread_mode().trace = previous_; }

bool Tensor::requires_grad() const { return impl().edge.node != nullptr; }

void Tensor::set_requires_grad(bool tracked) const {
  if (tracked == requires_grad()) return;
  if (!tracked && variable_node(*this) == nullptr) {
    throw ContextError(
        "requires_grad: this tensor is a recorded result; use detach for an untracked one");
  }
  if (!is_differentiable(dtype())) {
    throw DTypeError(
        message("requires_grad: got ", dtype(), "; only float and complex tensors have gradients"));
  }
  impl().edge = {tracked ? make_leaf(*this) : nullptr};
  impl().recorded_version = impl().array.buffer->recorded_version;
}

Tensor Tensor::detach() const {
  const NoGrad unrecorded;
  Tensor result = alias(*this);
  result.impl().recorded_version.reset();
  result.impl().hides_history = false;
  return result;
}

std::optional<Tensor> Tensor::grad() const {
  const Node* node = variable_node(*this);
  if (node == nullptr) return std::nullopt;
  const std::scoped_lock lock(node->mutex);
  return node->gradient.defined() ? std::optional(node->gradient) : std::nullopt;
}

void Tensor::set_grad(const std::optional<Tensor>& gradient) const {
  Node* node = variable_node(*this);
  if (node == nullptr && !gradient) return;
  if (node == nullptr) throw ContextError("grad: only a variable holds a gradient");
  Tensor value;
  if (gradient) {
    if (gradient->shape() != shape()) {
      throw ShapeError(
          message("grad: got shape ", gradient->shape(), " for a variable of shape ", shape()));
    }
    if (gradient->device() != device()) {
      throw DeviceError(message("grad: got a tensor on ", gradient->device(), " for a variable on ",
                                device(), "; move it there"));
    }
    value = gradient->detach().dequantize(dtype());
    value.impl().context = node->context;
  }
  const std::scoped_lock lock(node->mutex);
  std::swap(node->gradient, value);
}

Tensor variable(const Tensor& x) {
  Tensor result = x.detach();
  result.set_requires_grad(true);
  return result;
}

bool is_saved(const Tensor& x) { return array_of(x).buffer->saves > 0; }

Context::Context() : id_(next_serial()) {}

bool Context::owns(const Tensor& x) const { return x.impl().context == id_; }

Tensor Context::constant(const Tensor& x) const {
  Tensor result = x.detach();
  result.impl().context = id_;
  return result;
}

Tensor Context::variable(const Tensor& x) const { return nybble::variable(constant(x)); }

}  // namespace nybble
