#include "tensor/recording.h"

#include <algorithm>
#include <utility>

#include "core/message.h"

namespace nybble {
namespace {

Edge edge_of(const Tensor& x) {
  const TensorImpl& impl = x.impl();
  if (impl.edge.node || !thread_mode().trace || !is_differentiable(impl.array.dtype))
    return impl.edge;
  // The tensor itself stays untouched, since other threads may be reading it.
  std::shared_ptr<Node> leaf = make_leaf(x);
  leaf->traced_serial = impl.serial;
  return {std::move(leaf)};
}

Reads reads_of(const Node& node) {
  if (node.closure) return node.closure->reads;
  const Op& op = *node.op;
  if (op.joint.apply != nullptr) return op.joint.reads;
  Reads reads = kNothing;
  for (std::size_t i = 0; i < node.input_count; ++i) {
    if (!node.slots[i].edge.node) continue;
    if (i < op.rules.size() && op.rules[i].apply != nullptr) {
      reads |= op.rules[i].reads;
    } else if (op.decomposition != nullptr) {
      reads |= kInputs;
    }
  }
  return reads;
}

void link(const std::shared_ptr<Node>& node, Tensors inputs, Tensors outputs) {
  node->input_count = inputs.size();
  node->context = outputs[0].impl().context;
  node->slots.resize(inputs.size() + outputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].defined()) node->slots[i].edge = edge_of(inputs[i]);
  }
  if (thread_mode().trace) node->serial = next_serial();  // After that of any new leaf.

  const Reads reads = reads_of(*node);
  for (std::size_t i = 0; i < node->slots.size(); ++i) {
    const bool is_input = i < inputs.size();
    const Tensor& x = is_input ? inputs[i] : outputs[i - inputs.size()];
    if (!x.defined()) continue;
    TensorImpl& impl = x.impl();
    Slot& slot = node->slots[i];
    slot.shape = impl.array.shape;
    slot.dtype = impl.array.dtype;
    slot.backend = impl.array.buffer->backend;
    if ((reads & (is_input ? kFirst << std::min<std::size_t>(i, 3) : kOutputs)) != 0) {
      slot.saved = SavedValues(impl.array);
    }
    if (!is_input && is_differentiable(slot.dtype)) {
      impl.edge = {node, i - inputs.size()};
      impl.recorded_version = impl.array.buffer->recorded_version;
    }
  }
}

}  // namespace

Mode& thread_mode() {
  static thread_local Mode mode;
  return mode;
}

std::shared_ptr<const void>& thread_recipe() {
  static thread_local std::shared_ptr<const void> recipe;
  return recipe;
}

Watch::Watch(const std::vector<Drawn>* replay)
    : outer_(std::exchange(thread_mode().watch, this)), replay_(replay) {}

void Watch::note(const Tensor& x) {
  if (thread_mode().hides_reads) return;
  const std::uint64_t serial = x.impl().serial;
  for (Watch* watch = thread_mode().watch; watch != nullptr; watch = watch->outer_) {
    if (serial >= watch->serial_ || !watch->seen_.insert(serial).second) continue;
    watch->tensors_.push_back(x);
    watch->versions_.push_back(version_of(array_of(x)));
  }
}

bool Watch::replays_after(std::uint64_t serial) {
  for (const Watch* watch = thread_mode().watch; watch != nullptr; watch = watch->outer_) {
    if (watch->replay_ != nullptr && serial < watch->serial_) return true;
  }
  return false;
}

template <class T>
T Watch::draw(const std::function<T()>& fresh) {
  // Watches inside the innermost one that replays see its values; those outside see nothing.
  Watch* source = thread_mode().watch;
  while (source != nullptr && source->replay_ == nullptr) source = source->outer_;
  const bool replays = source != nullptr && source->drawn_.size() < source->replay_->size();
  const T* replayed =
      replays ? std::get_if<T>(&(*source->replay_)[source->drawn_.size()]) : nullptr;
  T value = replayed != nullptr ? *replayed : fresh();
  for (Watch* watch = thread_mode().watch; watch != nullptr; watch = watch->outer_) {
    watch->drawn_.emplace_back(value);
    if (watch == source) break;
  }
  return value;
}

template Rng::Key Watch::draw(const std::function<Rng::Key()>& fresh);
template Tensor Watch::draw(const std::function<Tensor()>& fresh);

bool will_record(Tensors inputs) {
  const Mode& mode = thread_mode();
  return !mode.no_grad && std::ranges::any_of(inputs, [&mode](const Tensor& x) {
    return x.defined() && (x.impl().edge.node || (mode.trace && is_differentiable(x.dtype())));
  });
}

std::uint64_t admit(std::string_view op, Tensors inputs) {
  const Mode& mode = thread_mode();
  std::uint64_t context = 0;
  for (const Tensor& x : inputs) {
    if (!x.defined()) continue;
    const TensorImpl& impl = x.impl();
    if (impl.context != 0 && context != 0 && impl.context != context) {
      throw ContextError(message(op, ": got tensors of two contexts; make them all in one"));
    }
    context = std::max(context, impl.context);
    if (!mode.no_grad && impl.recorded_version &&
        *impl.recorded_version != impl.array.buffer->recorded_version) {
      throw ContextError(message(
          op, ": a tracked value was written in place to the storage of this view of shape ",
          impl.array.shape, "; take the view again"));
    }
    if (mode.watch != nullptr) Watch::note(x);
  }
  return context;
}

void record(const Op& op, const Primitive& params, Tensors inputs, Tensors outputs) {
  if (std::ranges::none_of(outputs, [](const Tensor& y) { return is_differentiable(y.dtype()); }))
    return;
  const auto node = std::make_shared<Node>();
  node->op = &op;
  node->params = params;
  link(node, inputs, outputs);
}

void record(std::unique_ptr<ClosureRule> rule, Tensors inputs, Tensors outputs) {
  const auto node = std::make_shared<Node>();
  node->closure = std::move(rule);
  link(node, inputs, outputs);
}

}  // namespace nybble
