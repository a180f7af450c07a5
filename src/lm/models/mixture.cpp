#include "lm/models/mixture.h"

#include "core/message.h"
#include "nybble/nybble.h"

namespace nybble {
namespace {

// One of an expert's three matrices.
struct Part {
  std::string_view name;
  std::string_view mixtral_name;
};

constexpr Part kGate{"gate_proj", "w1"};
constexpr Part kUp{"up_proj", "w3"};
constexpr Part kDown{"down_proj", "w2"};

// transformers leaves the usual ending off the name of a stack.
std::string stack_name(const Weights& weights, const std::string& stem) {
  return weights.has(stem) ? stem : stem + ".weight";
}

Experts load_part(Weights& weights, const std::string& prefix, const Part& part,
                  const Shape& shape) {
  for (const std::string_view name : {part.name, part.mixtral_name}) {
    const auto name_of = [&](Index i) { return message(prefix, i, ".", name, ".weight"); };
    if (weights.has(name_of(0)) || weights.has(name_of(1))) {
      return weights.separate_experts(name_of, shape);
    }
  }
  return weights.stacked_experts(stack_name(weights, message(prefix, part.name)), shape);
}

// For each row of `x`, the values in its own `columns`.
Tensor pick_columns(const Tensor& x, const Tensor& columns) {
  const WindowAxes axes{.collapsed = {1},
                        .indexed = {1},
                        .index_vector = 2,
                        .operand_batch = {0},
                        .index_batch = {0}};
  return gather(x, columns, axes, {1, 1});
}

}  // namespace

Mixture::Mixture(Weights& weights, const std::string& layer, Index width,
                 const MixtureSettings& settings)
    : settings_(settings) {
  const std::string block =
      layer + (weights.has(layer + "block_sparse_moe.gate.weight") ? "block_sparse_moe." : "mlp.");
  router_ = weights.router(block + "gate.weight", {settings.experts, width});

  const std::string prefix = block + "experts.";
  if (const std::string fused = stack_name(weights, prefix + "gate_up_proj"); weights.has(fused)) {
    gate_up_ = {weights.stacked_experts(fused, {settings.experts, 2 * settings.width, width})};
  } else {
    const Shape shape{settings.experts, settings.width, width};
    gate_up_ = {load_part(weights, prefix, kGate, shape), load_part(weights, prefix, kUp, shape)};
  }
  down_ = load_part(weights, prefix, kDown, {settings.experts, width, settings.width});
}

Tensor Mixture::run_experts(const Pass& pass, const Tensor& rows, const Tensor& counts) const {
  const Tensor first = pass.project(gate_up_[0], rows, counts);
  const std::vector<Tensor> gate_up =
      gate_up_.size() == 1 ? split(first, 2, 1)
                           : std::vector{first, pass.project(gate_up_[1], rows, counts)};
  return pass.project(down_, swiglu(gate_up[0], gate_up[1]), counts);
}

// `gather` stands where `take` and `topk` would wait for a device to check their indices.
Tensor Mixture::operator()(const Pass& pass, const Tensor& x) const {
  if (x.size() == 0) return x;
  const Tensor tokens = flatten(x, 0, -2);
  const auto numbers = [&](Index count) { return arange(0, count, 1, DType::kInt64, x.device()); };

  const Tensor scores = pass.project(router_, tokens)[0];
  const Tensor choices = slice(argsort(scores, -1, /*descending=*/true), 1, 0, settings_.chosen);
  const Tensor shares = settings_.normalizes ? softmax(pick_columns(scores, choices))
                                             : pick_columns(softmax(scores), choices);

  const Tensor experts = flatten(choices);
  const Tensor owners = flatten(broadcast_to(numbers(tokens.shape(0)), choices.shape(), {0}));
  const Tensor order = argsort(experts);
  const Tensor counts = sum(expand_dims(experts, -1) == numbers(settings_.experts), 0);
  const Tensor sorted = run_experts(pass, rows_at(tokens, rows_at(owners, order)), counts);

  // A token's results are added in the order of its own choices, whatever else is in the batch.
  const Tensor results = rows_at(sorted, reshape(argsort(order), choices.shape()));
  return reshape(sum(results * expand_dims(shares, -1), 1), x.shape());
}

}  // namespace nybble
