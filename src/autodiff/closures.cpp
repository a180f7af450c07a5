// Derivatives that the user's own functions supply: custom ops and recomputation.

#include <algorithm>

#include "autodiff/engine.h"
#include "core/message.h"
#include "nybble/autodiff.h"
#include "tensor/recording.h"

namespace nybble {
namespace {

std::vector<Tensor> aliases(const std::vector<Tensor>& tensors) {
  std::vector<Tensor> result(tensors.size());
  std::ranges::transform(tensors, result.begin(), alias);
  return result;
}

// Each output is a new tensor, even if the function returns an input, or one tensor twice.
std::vector<Tensor> call(std::string_view name, const TensorFunction& function,
                         const std::vector<Tensor>& inputs) {
  if (!function) throw ValueError(message(name, ": no function was given"));
  const std::uint64_t start = next_serial();
  const std::vector<Tensor> results = function(inputs);
  if (results.empty()) throw ValueError(message(name, ": the function returned no tensor"));
  std::vector<Tensor> outputs = aliases(results);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const TensorImpl& result = results[i].impl();
    // Made by the function, and held only by `result` and its alias.
    const bool is_own = result.serial > start && result.array.buffer.use_count() == 2;
    outputs[i].impl().is_view = !is_own;
  }
  return outputs;
}

// Such a write went unrecorded, and the derivative would see the new values in place of the old.
void require_unchanged(std::string_view name, const Watch& watch, std::size_t index) {
  if (!watch.has_changed(index)) return;
  throw ContextError(message(name, ": the function changed in place a tensor of shape ",
                             watch.tensors()[index].shape(),
                             " that it did not make; change a copy instead"));
}

std::vector<Tensor> apply_custom_rule(const CustomOp& op, std::size_t output_count, const Call& c,
                                      Tensors cotangents) {
  if (!op.vjp) throw ContextError(message(op.name, ": has no derivative; give it a vjp"));
  std::vector<Tensor> outputs(output_count);
  for (std::size_t i = 0; i < output_count; ++i) outputs[i] = c.output(i);
  const std::vector<Tensor> inputs = c.inputs();
  // Other steps may hold the same cotangents, and the rule may change its own in place.
  std::vector<Tensor> copies(cotangents.size());
  std::ranges::transform(cotangents, copies.begin(), &Tensor::copy);
  const auto given = op.vjp(inputs, outputs, copies);
  if (given.size() != inputs.size()) {
    throw ValueError(message(op.name, ": its vjp gave ", given.size(), " gradients for ",
                             inputs.size(), " inputs"));
  }

  std::vector<Tensor> gradients(given.size());
  for (std::size_t i = 0; i < given.size(); ++i) {
    if (!given[i] || !c.needs(i)) continue;
    gradients[i] = *given[i];
    if (gradients[i].requires_grad() || thread_mode().no_grad) continue;
    // It was computed outside nybble. Its value is good, but its own derivative is not zero.
    std::vector<Tensor> sources = inputs;
    sources.insert(sources.end(), cotangents.begin(), cotangents.end());
    if (!will_record(sources)) continue;
    const auto refuse = [name = op.name](const Call&, Tensors) -> std::vector<Tensor> {
      throw ContextError(message(
          name, ": its vjp gave an untracked tensor, so it has no jvp or second derivative; ",
          "write it in nybble's operations, and give nothing for zero"));
    };
    gradients[i] = alias(gradients[i]);
    record(std::make_unique<ClosureRule>(ClosureRule{op.name, kInputs, refuse}), sources,
           {&gradients[i], 1});
  }
  return gradients;
}

// Whether `now` has the values and the history that were recorded as `saved`.
bool is_same_tensor(const Tensor& saved, const Tensor& now) {
  const Array& a = array_of(saved);
  const Array& b = array_of(now);
  const Node* history = saved.impl().edge.node.get();
  return a.buffer == b.buffer && a.offset == b.offset && a.shape == b.shape &&
         a.strides == b.strides &&
         (history == nullptr || history == now.impl().edge.node.get() ||
          history->traced_serial == now.impl().serial);
}

struct Recomputation {
  TensorFunction function;
  std::vector<Tensor> inputs;
  std::vector<Watch::Drawn> drawn;
  bool trace;
  std::shared_ptr<const void> recipe = thread_recipe();

  // The recorded node's inputs are all the older tensors that the function read.
  std::vector<Tensor> operator()(const Call& c, Tensors cotangents) const {
    const std::vector<Tensor> before = c.inputs();
    std::vector<Tensor> outputs;
    std::vector<Tensor> read;
    std::uint64_t floor = 0;
    {
      const ScopedRecording on(true, trace);
      const ScopedRecipe as_before(recipe);
      const Watch watch(&drawn);
      outputs = call("checkpoint", function, inputs);
      read = watch.tensors();
      floor = watch.serial();
    }
    const auto same_shape = [](const Tensor& a, const Tensor& b) {
      return !b.defined() || a.shape() == b.shape();
    };
    if (!std::ranges::equal(before, read, is_same_tensor) ||
        !std::ranges::equal(outputs, cotangents, same_shape)) {
      throw ContextError(
          "checkpoint: run again, the function read other tensors or gave other shapes; it must do "
          "the same each time");
    }
    for (std::size_t i = 0; i < read.size(); ++i) {
      if (!c.needs(i)) read[i] = {};
    }
    return differentiate(outputs, cotangents, read, floor);
  }
};

}  // namespace

std::vector<Tensor> CustomOp::operator()(const std::vector<Tensor>& inputs) const {
  const std::uint64_t context = admit(name, inputs);
  const bool recording = !thread_mode().no_grad;
  const bool is_recorded = will_record(inputs);
  std::vector<Tensor> outputs;
  {
    const NoGrad unrecorded;
    const Watch watch;
    outputs = call(name, forward, aliases(inputs));
    for (std::size_t i = 0; i < watch.tensors().size(); ++i) {
      const Tensor& read = watch.tensors()[i];
      const auto is_same = [&](const Tensor& input) { return &input.impl() == &read.impl(); };
      if (std::ranges::any_of(inputs, is_same)) {
        if (is_recorded) require_unchanged(name, watch, i);
      } else if (recording && read.requires_grad()) {
        throw ContextError(message(name, ": its forward reads a tracked tensor of shape ",
                                   read.shape(),
                                   " that is not an input; pass it as one, or detach it"));
      }
    }
  }
  for (const Tensor& output : outputs) output.impl().context = context;
  if (is_recorded) {
    const auto rule = [op = CustomOp{name, nullptr, vjp}, count = outputs.size()](
                          const Call& c, Tensors cotangents) {
      return apply_custom_rule(op, count, c, cotangents);
    };
    record(std::make_unique<ClosureRule>(ClosureRule{name, kInputs | kOutputs, rule}), inputs,
           outputs);
  }
  return outputs;
}

std::vector<Tensor> checkpoint(const TensorFunction& function, const std::vector<Tensor>& inputs) {
  if (thread_mode().no_grad) return call("checkpoint", function, inputs);

  // Aliases, because an input's own history may later come to include this very call.
  Recomputation again{function, aliases(inputs), {}, thread_mode().trace};
  std::vector<Tensor> outputs;
  std::vector<Tensor> read;
  // It runs recorded, so that a value that leaves it by a side effect keeps its history. The
  // history of its results is dropped.
  const auto first_run = [&](const std::vector<Tensor>& arguments) {
    const ScopedRecording on(true, again.trace);
    std::vector<Tensor> results = function(arguments);
    std::ranges::transform(results, results.begin(), &Tensor::detach);
    return results;
  };
  {
    const Watch watch;
    {
      const NoGrad unrecorded;
      outputs = call("checkpoint", function ? TensorFunction(first_run) : nullptr, again.inputs);
    }
    read = watch.tensors();
    again.drawn = watch.drawn();
    if (will_record(read)) {
      for (std::size_t i = 0; i < read.size(); ++i) require_unchanged("checkpoint", watch, i);
    }
  }
  admit("checkpoint", read);
  if (will_record(read)) {
    record(std::make_unique<ClosureRule>(
               ClosureRule{"checkpoint", kInputs, std::move(again), /*is_sparse=*/true}),
           read, outputs);
  }
  return outputs;
}

}  // namespace nybble
