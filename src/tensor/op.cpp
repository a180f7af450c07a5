#include "tensor/op.h"

#include "core/message.h"
#include "tensor/node.h"
#include "tensor/recording.h"

namespace nybble {
namespace {

std::vector<const Op*>& registry() {
  static std::vector<const Op*> ops;
  return ops;
}

}  // namespace

OpRegistration::OpRegistration(const Op* op) { registry().push_back(op); }

const std::vector<const Op*>& registered_ops() { return registry(); }

Tensor Call::restore(std::size_t slot_index) const {
  const Slot& slot = node_->slots[slot_index];
  if (slot.backend == nullptr) return {};

  // The watch would not know that the function depends on these values.
  if (const Mode& mode = thread_mode();
      mode.watch != nullptr && !mode.no_grad && node_->serial < mode.watch->serial()) {
    throw ContextError(message("checkpoint: the function differentiates a call of ", node_->name(),
                               " from outside it; move that call inside, or the derivative out"));
  }
  const std::scoped_lock lock(node_->mutex);
  if (slot.saved.empty()) {
    throw ContextError(message(node_->name(), ": an earlier backward freed the values that its ",
                               "derivative needs; pass retain_graph to that call"));
  }
  if (slot.saved.has_changed()) {
    throw ContextError(message(node_->name(), ": a tensor of shape ", slot.shape,
                               " that its derivative needs was ",
                               "changed in place after it was used; change a copy instead"));
  }
  Tensor value = wrap(slot.saved.array(slot.shape, slot.dtype));
  TensorImpl& impl = value.impl();
  impl.context = node_->context;
  impl.is_view = true;
  if (slot_index < node_->input_count) {
    impl.edge = slot.edge;
  } else if (is_differentiable(slot.dtype)) {
    impl.edge = {std::const_pointer_cast<Node>(node_->shared_from_this()),
                 slot_index - node_->input_count};
  }
  return value;
}

Tensor Call::input(std::size_t index) const { return restore(index); }
Tensor Call::output(std::size_t index) const { return restore(node_->input_count + index); }

std::vector<Tensor> Call::inputs() const {
  std::vector<Tensor> all(input_count());
  for (std::size_t i = 0; i < all.size(); ++i) all[i] = input(i);
  return all;
}

const Shape& Call::shape(std::size_t index) const { return node_->slots[index].shape; }
DType Call::dtype(std::size_t index) const { return node_->slots[index].dtype; }
Device Call::device(std::size_t index) const { return Device(*node_->slots[index].backend); }
const Primitive& Call::primitive() const { return node_->params; }

}  // namespace nybble
