#include "autodiff/engine.h"

#include <algorithm>
#include <ranges>
#include <unordered_map>

#include "core/function_ref.h"
#include "core/message.h"
#include "nybble/ops/creation.h"
#include "nybble/ops/math.h"
#include "nybble/ops/reduce.h"
#include "nybble/ops/shape.h"
#include "tensor/recording.h"

namespace nybble {
namespace {

Tensor zeros_for(const Slot& slot) { return zeros(slot.shape, slot.dtype, Device(*slot.backend)); }

void accumulate(Tensor& total, const Tensor& term) {
  total = total.defined() ? total + term : term;
}

// Undoes the broadcasting and promotion that an input went through.
Tensor fit(const Node& node, Tensor gradient, const Slot& input) {
  if (const Device device(*input.backend); gradient.device() != device) {
    throw DeviceError(message(node.name(), ": its derivative gave a tensor on ", gradient.device(),
                              " for an input on ", device));
  }
  if (gradient.shape() != input.shape) {
    if (!broadcasts_to(input.shape, gradient.shape())) {
      throw ShapeError(message(node.name(), ": its derivative gave shape ", gradient.shape(),
                               " for an input of shape ", input.shape));
    }
    const Index added = gradient.ndim() - input.shape.size();
    Axes repeated;
    for (Index axis = 0; axis < gradient.ndim(); ++axis) {
      if (axis < added || input.shape[axis - added] != gradient.shape(axis))
        repeated.push_back(axis);
    }
    gradient = reshape(sum(gradient, repeated), input.shape);
  }
  return gradient.dequantize(input.dtype);
}

std::vector<Tensor> through_decomposition(const Op& op, const Call& call, Tensors cotangents) {
  std::vector<Tensor> inputs = call.inputs();
  std::vector<Tensor> wanted(inputs.size());
  Tensor output;
  std::uint64_t floor = 0;
  {
    const ScopedRecording on(true);
    // Aliases tell apart two inputs that are the same tensor.
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (call.needs(i)) wanted[i] = inputs[i] = alias(inputs[i]);
    }
    floor = next_serial();
    output = op.decomposition(call.primitive(), inputs);
  }
  return differentiate({&output, 1}, cotangents, wanted, floor);
}

std::vector<Tensor> apply_rules(const Node& node, const Call& call, Tensors cotangents) {
  if (node.closure) return node.closure->apply(call, cotangents);
  const Op& op = *node.op;
  if (op.joint.apply != nullptr) return op.joint.apply(call, cotangents);

  std::vector<Tensor> gradients(call.input_count());
  for (std::size_t i = 0; i < gradients.size(); ++i) {
    if (!call.needs(i)) continue;
    if (i >= op.rules.size() || op.rules[i].apply == nullptr) {
      if (op.decomposition != nullptr) return through_decomposition(op, call, cotangents);
      throw ContextError(message(op.name, ": has no derivative for input ", i,
                                 "; detach it, or call the op under no_grad"));
    }
    gradients[i] = op.rules[i].apply(call, cotangents[0]);
  }
  return gradients;
}

class ReversePass {
 public:
  /// Finds the nodes that lie between `outputs` and a node for which `is_target` holds. No target
  /// is older than `oldest`.
  ReversePass(Tensors outputs, std::uint64_t floor, std::uint64_t oldest,
              FunctionRef<bool(const Node&)> is_target)
      : floor_(floor) {
    const auto reach = [&](Node* node) {
      if (node != nullptr && node->serial >= oldest && states_.try_emplace(node).second)
        order_.push_back(node);
    };
    for (const Tensor& output : outputs) reach(output.impl().edge.node.get());
    std::size_t next = 0;
    while (next < order_.size()) {
      for (const Slot& input : inputs_of(*order_[next++])) reach(input.edge.node.get());
    }
    std::ranges::sort(order_, {}, &Node::serial);
    for (Node* node : order_) {
      State& state = states_[node];
      state.is_target = is_target(*node);
      state.leads_on = std::ranges::any_of(inputs_of(*node),
                                           [this](const Slot& input) { return wants(input.edge); });
    }
  }

  /// Sends the cotangents back, and calls `on_target(node, cotangents)` for each target reached.
  void run(Tensors outputs, Tensors cotangents, FunctionRef<void(Node&, Tensors)> on_target) {
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const Edge& edge = outputs[i].impl().edge;
      if (cotangents[i].defined() && wants(edge)) send(edge, cotangents[i]);
    }
    for (Node* node : std::views::reverse(order_)) {
      State& state = states_[node];
      std::vector<Tensor> received = std::move(state.cotangents);
      if (received.empty()) continue;
      if (state.is_target) on_target(*node, received);
      if (state.leads_on) step(*node, received);
    }
  }

  const std::vector<Node*>& nodes() const { return order_; }

 private:
  struct State {
    bool is_target = false;
    bool leads_on = false;           // To a target among its inputs' histories.
    std::vector<Tensor> cotangents;  // By output; empty until one arrives.
  };

  std::span<const Slot> inputs_of(const Node& node) const {
    return {node.slots.data(), node.serial < floor_ ? 0 : node.input_count};
  }

  bool wants(const Edge& edge) const {
    const auto found = states_.find(edge.node.get());
    return found != states_.end() && (found->second.is_target || found->second.leads_on);
  }

  void send(const Edge& edge, const Tensor& cotangent) {
    std::vector<Tensor>& received = states_[edge.node.get()].cotangents;
    received.resize(edge.node->slots.size() - edge.node->input_count);
    accumulate(received[edge.output], cotangent);
  }

  void step(const Node& node, std::vector<Tensor>& cotangents) {
    const bool is_sparse = node.closure && node.closure->is_sparse;
    for (std::size_t i = 0; !is_sparse && i < cotangents.size(); ++i) {
      if (!cotangents[i].defined()) cotangents[i] = zeros_for(node.slots[node.input_count + i]);
    }
    std::vector<bool> needed(node.input_count);
    for (std::size_t i = 0; i < needed.size(); ++i) needed[i] = wants(node.slots[i].edge);

    const Call call(node, std::move(needed));
    const std::vector<Tensor> gradients = apply_rules(node, call, cotangents);
    for (std::size_t i = 0; i < node.input_count; ++i) {
      const Slot& input = node.slots[i];
      if (!call.needs(i) || (is_sparse && !gradients[i].defined())) continue;
      send(input.edge, gradients[i].defined() ? fit(node, gradients[i], input) : zeros_for(input));
    }
  }

  std::uint64_t floor_;
  std::vector<Node*> order_;  // Oldest first, so each stands after all that it depends on.
  std::unordered_map<const Node*, State> states_;
};

}  // namespace

std::vector<Tensor> differentiate(Tensors outputs, Tensors cotangents, Tensors inputs,
                                  std::uint64_t floor) {
  // A tracked input is known by its node's serial, and an untracked one by its own.
  std::unordered_multimap<std::uint64_t, std::size_t> targets;
  std::uint64_t oldest = UINT64_MAX;
  std::vector<Tensor> gradients(inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i].defined()) continue;
    const TensorImpl& impl = inputs[i].impl();
    const std::uint64_t serial = impl.edge.node ? impl.edge.node->serial : impl.serial;
    targets.emplace(serial, i);
    oldest = std::min(oldest, serial);
  }
  const auto is_target = [&](const Node& node) {
    return targets.contains(node.serial) || targets.contains(node.traced_serial);
  };

  const ScopedRecording untraced(!thread_mode().no_grad);
  ReversePass(outputs, floor, oldest, is_target)
      .run(outputs, cotangents, [&](const Node& node, Tensors received) {
        for (const std::uint64_t serial : {node.serial, node.traced_serial}) {
          for (auto [target, end] = targets.equal_range(serial); target != end; ++target) {
            const Tensor& cotangent = received[inputs[target->second].impl().edge.output];
            if (cotangent.defined()) accumulate(gradients[target->second], cotangent);
          }
        }
      });
  return gradients;
}

VariableGradients differentiate_variables(const Tensor& output, const Tensor& cotangent) {
  VariableGradients result;
  ReversePass pass({&output, 1}, 0, 0, [](const Node& node) { return node.is_variable(); });
  pass.run({&output, 1}, {&cotangent, 1}, [&](Node& node, Tensors received) {
    result.gradients.emplace_back(&node, received[0]);
  });
  result.visited = pass.nodes();
  return result;
}

}  // namespace nybble
