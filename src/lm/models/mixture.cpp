#include "lm/models/mixture.h"

#include "core/message.h"
#include "nn/routing.h"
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

Tensor Mixture::operator()(const Pass& pass, const Tensor& x) const {
  if (x.size() == 0) return x;
  const Tensor tokens = flatten(x, 0, -2);
  const auto run = [&](const Tensor& rows, const Tensor& counts) {
    return run_experts(pass, rows, counts);
  };
  return reshape(route_to_experts(tokens, pass.project(router_, tokens)[0], settings_.chosen,
                                  settings_.normalizes, run),
                 x.shape());
}

}  // namespace nybble
