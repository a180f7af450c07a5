#include "lm/quantize/streamer.h"

#include <utility>

#include "nybble/nybble.h"

namespace nybble {

std::vector<Tensor> Product::by_matrix(const Tensor& values) const {
  const Tensor rows = flatten(values, 0, -2);
  std::vector<Tensor> result;
  result.reserve(counts.size());
  for (Index first = 0; const Index count : counts) {
    result.push_back(slice(rows, 0, first, first + count));
    first += count;
  }
  return result;
}

Tensor Streamer::embed(const Window& window) {
  const Index count = std::ssize(window);
  const Tensor ids = tensor(window, Shape{1, count}).cast(DType::kInt64).to(model_->device);
  Pass pass = model_->network->pass(0, count, model_->device);
  pass.interceptor = this;
  enter(kEmbeddingStage);
  return model_->network->embed(pass, ids);
}

void Streamer::enter(Index stage) {
  if (std::exchange(stage_, stage) == stage) return;
  matrices_.clear();
  experts_.clear();
}

const Tensor& Streamer::matrix(const std::string& name) {
  Tensor& held = matrices_[name];
  if (!held.defined()) held = ready_for_products(model_->weight(name).read()[0], model_->device);
  return held;
}

Tensor Streamer::table(const std::string& name, const Tensor& /*held*/) { return matrix(name); }

Tensor Streamer::run(Index stage, const Tensor& x, bool wants_logits) {
  enter(stage);
  wants_logits_ = wants_logits;
  products_.clear();
  const Network& network = *model_->network;
  Pass pass = network.pass(0, x.shape(1), model_->device);
  pass.interceptor = this;
  return stage == head_stage() ? network.head(pass, x) : network.layer(pass, stage, x, x.shape(1));
}

std::vector<Tensor> Streamer::project(const Projections& projections, const Tensor& x) {
  if (projections.is_router) return projections(x);
  std::vector<Tensor> results(projections.parts.size());
  if (stage_ != head_stage() || wants_logits_) {
    std::vector<Projection> parts = projections.parts;
    for (std::size_t i = 0; i < parts.size(); ++i) parts[i].weight = matrix(projections.names[i]);
    results = linear_each(x, parts);
  }
  for (std::size_t i = 0; i < results.size(); ++i) {
    products_.push_back({.weight = &model_->weight(projections.names[i]),
                         .x = x,
                         .y = results[i],
                         .counts = {x.size() / x.shape(-1)},
                         .shares_x = i > 0});
  }
  return results;
}

Tensor Streamer::project_experts(const Experts& experts, const Tensor& x, const Tensor& counts) {
  const StoredWeight& weight = model_->weight(experts.names[0]);
  Experts& held = experts_[weight.name()];
  if (held.stacks.empty()) held = ready_for_products(stack_experts(weight.read()), model_->device);
  Tensor y = held(x, counts);
  products_.push_back({.weight = &weight, .x = x, .y = y, .counts = counts.to_vector<Index>()});
  return y;
}

}  // namespace nybble
