#include <cmath>
#include <limits>

#include "io/file_error.h"
#include "nn/parameters.h"
#include "nybble/nybble.h"
#include "ops/checks.h"
#include "tensor/launch.h"
#include "tensor/node.h"

namespace nybble::optim {
namespace {

constexpr std::string_view kStepsKey = "steps";
constexpr double kNoLimit = std::numeric_limits<double>::infinity();

void require_below(std::string_view name, double value, double limit) {
  if (value >= 0 && value < limit) return;
  throw ValueError(message(name, " is ", value, "; expected 0 or more",
                           limit < kNoLimit ? message(", and below ", limit) : ""));
}

Tensor widen(const Tensor& x) { return x.dequantize(widened(x.dtype())); }

std::string moment_key(const std::string& name, int index) {
  return message(name, ".moment", index + 1);
}

}  // namespace

double clip_gradients(const TensorMap& parameters, double max_norm) {
  if (!(max_norm > 0)) {
    throw ValueError(message("clip_gradients: max_norm is ", max_norm, "; expected more than 0"));
  }
  const NoGrad unrecorded;
  TensorMap holders = distinct(parameters);
  std::erase_if(holders, [](const auto& entry) { return !entry.second.grad(); });
  double squares = 0;
  for (const auto& [name, holder] : holders) {
    const Tensor sizes = abs(widen(*holder.grad()));
    const auto own = sum(square(sizes)).item<double>();
    // Squares may overflow float32 where the norm does not.
    squares += std::isfinite(own)
                   ? own
                   : sum(square(sizes.to(Device()).cast(DType::kFloat64))).item<double>();
  }
  const double norm = std::sqrt(squares);
  if (std::isfinite(norm) && norm > max_norm) {
    for (const auto& [name, holder] : holders) holder.set_grad(*holder.grad() * (max_norm / norm));
  }
  return norm;
}

Optimizer::Optimizer(const TensorMap& parameters, Schedule schedule, int moment_count)
    : lr(std::move(schedule)), moment_count_(moment_count) {
  if (parameters.empty()) throw ValueError("an optimizer needs at least one parameter");
  for (const auto& [name, parameter] : distinct(parameters)) {
    require_floating("optimizer", name, parameter.dtype());
    if (!parameter.is_writable()) {
      throw ValueError(message("optimizer: '", name, "' is read-only; train a copy of it"));
    }
    if (is_recorded_result(parameter)) {
      throw ContextError(message("optimizer: '", name, "' is a recorded result, which gets no ",
                                 "grad; train the variable that it comes from"));
    }
    slots_.push_back({name, parameter});
  }
}

void Optimizer::step() {
  if (!lr) throw ValueError("the optimizer has no learning rate");
  const double rate = lr(steps_);
  require_below("the learning rate", rate, kNoLimit);
  if (std::ranges::any_of(slots_, predates_compile, &Slot::parameter)) {
    throw ContextError(
        "step: a graph cannot carry an optimizer's state from run to run; compile a function that "
        "returns the gradients, and step outside it");
  }
  const NoGrad unrecorded;
  for (Slot& slot : slots_) {
    const std::optional<Tensor> given = slot.parameter.grad();
    if (!given) continue;
    const Tensor gradient = widen(*given);
    Slot after = slot;  // The moments move on only if the parameter does.
    while (std::ssize(after.moments) < moment_count_) after.moments.push_back(zeros_like(gradient));
    for (Tensor& moment : after.moments) moment = moment.to(gradient.device());
    ++after.steps;
    assign(slot.parameter, next(after, widen(slot.parameter), gradient, rate));
    slot = std::move(after);
  }
  ++steps_;
}

void Optimizer::zero_grad() const {
  for (const Slot& slot : slots_) slot.parameter.set_grad({});
}

TensorMap Optimizer::state() const {
  TensorMap result;
  std::vector<Index> counts{steps_};
  counts.reserve(1 + slots_.size());
  for (const Slot& slot : slots_) {
    counts.push_back(slot.steps);
    for (int i = 0; const Tensor& moment : slot.moments)
      result[moment_key(slot.name, i++)] = moment;
  }
  result.emplace(kStepsKey, tensor(counts));
  return result;
}

void Optimizer::load_state(const TensorMap& values) {
  TensorMap left = values;
  const auto take = [&](const std::string& key, const Shape& shape) {
    const auto entry = left.extract(key);
    if (!entry) throw ValueError(message("load_state: the optimizer's '", key, "' is missing"));
    if (entry.mapped().shape() != shape) {
      throw ShapeError(message("load_state: got ", entry.mapped().shape(), " for '", key,
                               "'; this optimizer's is ", shape));
    }
    return entry.mapped().detach().copy();
  };
  const auto counts = take(std::string(kStepsKey), {1 + std::ssize(slots_)}).to_vector<Index>();
  if (std::ranges::min(counts) < 0) throw ValueError("load_state: a count of steps is negative");
  std::vector<Slot> slots = slots_;
  for (auto count = counts.begin(); Slot & slot : slots) {
    slot.steps = *++count;
    slot.moments.clear();
    for (int i = 0; slot.steps > 0 && i < moment_count_; ++i) {
      slot.moments.push_back(take(moment_key(slot.name, i), slot.parameter.shape()));
    }
  }
  if (!left.empty()) {
    throw ValueError(
        message("load_state: the optimizer has no '", printable(left.begin()->first), "'"));
  }
  slots_ = std::move(slots);
  steps_ = counts[0];
}

Sgd::Sgd(const TensorMap& parameters, Schedule schedule, const SgdOptions& options)
    : Optimizer(parameters, std::move(schedule), options.momentum > 0 ? 1 : 0), options_(options) {
  require_below("momentum", options.momentum, 1);
  require_below("weight_decay", options.weight_decay, kNoLimit);
}

Tensor Sgd::next(Slot& slot, const Tensor& values, const Tensor& gradient, double rate) const {
  const Tensor slope =
      options_.weight_decay > 0 ? gradient + options_.weight_decay * values : gradient;
  if (slot.moments.empty()) return values - rate * slope;
  Tensor& velocity = slot.moments[0];
  velocity = options_.momentum * velocity + slope;
  return values - rate * (options_.nesterov ? slope + options_.momentum * velocity : velocity);
}

AdamW::AdamW(const TensorMap& parameters, Schedule schedule, const AdamWOptions& options)
    : Optimizer(parameters, std::move(schedule), 2), options_(options) {
  require_below("beta1", options.beta1, 1);
  require_below("beta2", options.beta2, 1);
  require_below("eps", options.eps, kNoLimit);
  require_below("weight_decay", options.weight_decay, kNoLimit);
}

Tensor AdamW::next(Slot& slot, const Tensor& values, const Tensor& gradient, double rate) const {
  const auto [beta1, beta2, eps, decay] = options_;
  Tensor& first = slot.moments[0];
  Tensor& second = slot.moments[1];
  first = beta1 * first + (1 - beta1) * gradient;
  second = beta2 * second + (1 - beta2) * square(gradient);
  // The moments start from zero, which these make up for.
  const double first_share = 1 - std::pow(beta1, slot.steps);
  const double root_share = std::sqrt(1 - std::pow(beta2, slot.steps));
  const Tensor direction = first / (sqrt(second) + eps * root_share);
  return (decay > 0 ? values * (1 - rate * decay) : values) -
         rate * root_share / first_share * direction;
}

}  // namespace nybble::optim
