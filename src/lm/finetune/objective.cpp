#include "lm/finetune/objective.h"

#include "nybble/nybble.h"

namespace nybble {

namespace {

// The cross-entropy of `rows` times the frozen output matrix. Logits are large, so they are made a
// chunk at a time, and differentiated at once: that spares the backward pass making them again.
Tensor summed_loss(const Projections& output, const Tensor& rows, const Tensor& targets) {
  constexpr Index kMostLogits = 13 << 20;
  const Index count = rows.shape(0);
  const Index most = std::max<Index>(64, kMostLogits / output.parts[0].weight.shape(0));
  const Index step = ceil_div(count, ceil_div(count, most));
  std::vector<Tensor> losses;
  std::vector<Tensor> gradients;
  for (Index first = 0; first < count; first += step) {
    const Slice part{first, first + step};
    const Tensor x = variable(rows[part]);
    const Tensor loss = cross_entropy(output(x)[0], targets[part], {.reduction = Reduction::kSum});
    const NoGrad first_order;
    losses.push_back(loss.detach());
    if (rows.requires_grad()) gradients.push_back(grad(loss, x));
  }
  Tensor total = sum(stack(losses));
  if (gradients.empty()) return total;
  const Tensor carrier = sum(rows * concatenate(gradients));
  return total + (carrier - carrier.detach());
}

}  // namespace

Objective::Objective(const Model::Impl& model, Adapter& adapter, Index activation_bytes)
    : model_(&model), adapter_(&adapter), activation_bytes_(activation_bytes) {}

Index Objective::kept_layers(Index tokens) const {
  // A layer keeps about as many values as its products give, and twice what the last one reads.
  const Network& network = *model_->network;
  Index values = 0;
  for (const auto& [name, matrix] : network.matrices)
    values += matrix.outputs + matrix.inputs * 2 / 3;
  const Index layer_bytes = tokens * values * Index{sizeof(float)} / network.sizes().layers;
  return activation_bytes_ / std::max<Index>(layer_bytes, 1);
}

Tensor Objective::operator()(const Group& group) const {
  // The last token predicts nothing. Padding comes after an example, where it cannot be seen.
  const Index length = std::ssize(group[0]->tokens) - 1;
  std::vector<Index> ids(group.size() * length);
  std::vector<Index> positions;
  std::vector<Index> targets;
  for (Index start = 0; const Example* example : group) {
    for (Index i = 0; i + 1 < std::ssize(example->tokens); ++i) {
      ids[start + i] = example->tokens[i];
      if (!example->is_scored[i + 1]) continue;
      positions.push_back(start + i);
      targets.push_back(example->tokens[i + 1]);
    }
    start += length;
  }

  const Network& network = *model_->network;
  const Device device = model_->device;
  Pass pass = network.pass(0, length, device);
  pass.interceptor = adapter_;
  Tensor x = network.embed(pass, tensor(ids, Shape{std::ssize(group), length}).to(device));
  const Index recomputed = network.sizes().layers - kept_layers(std::ssize(ids));
  for (Index i = 0; i < network.sizes().layers; ++i) {
    const auto layer = [&network, pass, i, length](const std::vector<Tensor>& inputs) {
      return std::vector{network.layer(pass, i, inputs[0], length)};
    };
    x = i < recomputed ? checkpoint(layer, {x})[0] : layer({x})[0];
  }
  const Tensor scored = take(flatten(x, 0, 1), tensor(positions).to(device), 0);
  return summed_loss(network.output(), network.normalize(scored), tensor(targets).to(device));
}

}  // namespace nybble
