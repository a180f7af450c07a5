#include "lm/finetune/trainer.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "core/ascii.h"
#include "core/message.h"
#include "lm/adapter_files.h"
#include "lm/finetune/together.h"
#include "nybble/nybble.h"
#include "tensor/recording.h"

namespace nybble {
namespace {

constexpr std::string_view kOptimizerPrefix = "optimizer.";

void check_targets(const Network& network, const std::vector<std::string>& targets) {
  std::set<std::string> known;
  for (const auto& [name, matrix] : network.matrices) known.insert(target_names(name).back());
  for (const std::string& target : targets) {
    const auto is_named = [&](const auto& entry) { return is_target(entry.first, target); };
    if (std::ranges::any_of(network.matrices, is_named)) continue;
    throw ValueError(message("the model has no matrix '", target, "' to adapt; it has ",
                             join_names(known, std::identity{})));
  }
}

TensorMap trainable(Adapter& adapter) {
  TensorMap parameters;
  for (auto& [name, change] : adapter.changes) {
    parameters[name + ".a"] = change.a = variable(change.a);
    parameters[name + ".b"] = change.b = variable(change.b);
  }
  return parameters;
}

optim::Schedule schedule_of(const FinetuneOptions& options, Index steps) {
  const std::string name = to_lower(options.schedule);
  if (name == "linear") return optim::linear_schedule(options.lr, steps, options.warmup);
  if (name == "cosine") return optim::cosine_schedule(options.lr, steps, options.warmup);
  return optim::constant_schedule(options.lr, options.warmup);
}

double scored_count(const Group& examples) {
  Index count = 0;
  for (const Example* example : examples) count += example->scored_count();
  return static_cast<double>(count);
}

}  // namespace

Adapter new_adapter(const Model::Impl& model, const FinetuneOptions& options) {
  std::vector<std::string> targets = options.targets;
  for (std::string& target : targets) target = to_lower(trim(target));
  check_targets(*model.network, targets);

  Adapter adapter;
  adapter.alpha = options.alpha.value_or(2 * options.rank);
  Rng rng(options.seed);
  for (const auto& entry : model.network->matrices) {
    const auto& [name, matrix] = entry;
    const auto names_it = [&](const std::string& target) { return is_target(entry.first, target); };
    if (!targets.empty() && std::ranges::none_of(targets, names_it)) continue;
    // As in PEFT.
    const Tensor a =
        (2 * uniform(rng, {options.rank, matrix.inputs}) - 1) / std::sqrt(matrix.inputs);
    adapter.changes.emplace(
        name,
        LowRank{a.to(model.device), zeros({matrix.outputs, options.rank}, a.dtype(), model.device),
                adapter.scale_for(options.rank)});
  }
  return adapter;
}

Trainer::Trainer(const Model::Impl& model, Adapter& adapter, const FinetuneOptions& options,
                 Index steps)
    : objective_(model, adapter, std::min<Index>(options.activation_memory, 1 << 30) * 1'000'000),
      parameters_(trainable(adapter)),
      optimizer_(parameters_, schedule_of(options, steps), {.weight_decay = options.weight_decay}),
      device_(model.device),
      batch_(options.batch),
      clip_(options.clip) {
  for (const auto& [name, parameter] : parameters_) parameter_count_ += parameter.size();
}

double Trainer::over_ranks(const Group& examples, FunctionRef<void()> poll,
                           FunctionRef<double(const Group&)> loss_of) const {
  const std::vector<Group> groups = groups_of(examples, batch_);
  double loss = 0;
  together([&] {
    poll();
    for (Index i = distributed::rank(); i < std::ssize(groups); i += distributed::size()) {
      if (i != distributed::rank()) poll();
      loss += loss_of(groups[i]);
    }
  });
  const auto total = distributed::all_reduce(tensor({loss})).item<double>();
  if (!std::isfinite(total)) throw Diverged();
  return total / scored_count(examples);
}

double Trainer::measure(const Group& examples, FunctionRef<void()> poll) const {
  const NoGrad unrecorded;
  return over_ranks(examples, poll,
                    [&](const Group& group) { return objective_(group).item<double>(); });
}

double Trainer::differentiate(const Group& examples, FunctionRef<void()> poll) {
  std::vector<Tensor> parameters;
  parameters.reserve(parameters_.size());
  for (const auto& [name, parameter] : parameters_) parameters.push_back(parameter);

  Tensor total;
  const double loss = over_ranks(examples, poll, [&](const Group& group) {
    const ScopedRecording on(true);
    Tensor group_loss = objective_(group);
    const auto value = group_loss.item<double>();
    const NoGrad first_order;
    std::vector<Tensor> gradients = grad(std::exchange(group_loss, {}), parameters);
    for (Tensor& gradient : gradients) gradient = flatten(gradient);
    const Tensor joined = concatenate(gradients).to(Device());
    total = total.defined() ? total + joined : joined.cast(DType::kFloat64);
    return value;
  });

  if (!total.defined()) total = zeros({parameter_count_}, DType::kFloat64);
  if (distributed::size() > 1) total = distributed::all_reduce(total);
  Tensor mean = (std::exchange(total, {}) / scored_count(examples)).cast(DType::kFloat32);
  const double norm = std::sqrt(sum(square(mean)).item<double>());
  if (!std::isfinite(norm)) throw Diverged();
  mean = (clip_ > 0 && norm > clip_ ? mean * (clip_ / norm) : mean).to(device_);
  for (Index first = 0; const Tensor& parameter : parameters) {
    parameter.set_grad(reshape(slice(mean, 0, first, first + parameter.size()), parameter.shape()));
    first += parameter.size();
  }
  return loss;
}

void Trainer::update() {
  optimizer_.step();
  optimizer_.zero_grad();
}

TensorMap Trainer::state() const {
  TensorMap result = parameters_;
  for (const auto& [name, value] : optimizer_.state())
    result[message(kOptimizerPrefix, name)] = value;
  return result;
}

void Trainer::load_state(TensorMap state) {
  TensorMap of_optimizer;
  std::erase_if(state, [&](const auto& entry) {
    if (!entry.first.starts_with(kOptimizerPrefix)) return false;
    of_optimizer[entry.first.substr(kOptimizerPrefix.size())] = entry.second;
    return true;
  });
  nn::load_state(parameters_, state);
  optimizer_.load_state(of_optimizer);
}

}  // namespace nybble
