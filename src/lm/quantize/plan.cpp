#include "lm/quantize/plan.h"

#include <algorithm>
#include <cmath>

#include "core/message.h"
#include "lm/export/containers.h"
#include "lm/quantize/budget.h"
#include "lm/quantize/calibration.h"
#include "lm/rounding.h"
#include "ops/encode.h"

namespace nybble {
namespace {

using Role = StoredWeight::Role;

// The types that a budget chooses among, from the smallest. llama.cpp runs them all.
std::vector<WeightType> choices_for(const StoredWeight& weight) {
  if (weight.role == Role::kFloats) return {DType::kFloat32};
  const auto fits = [&](Format format) { return weight.shape.back() % format.row_multiple() == 0; };
  std::vector<const char*> names;
  if (fits("q4_k")) {
    names = {"q2_k", "q3_k", "iq4_xs", "q4_k", "q5_k", "q6_k", "q8_0"};
  } else if (fits("q4_0")) {
    names = {"mxfp4", "iq4_nl", "q4_0", "q4_1", "q5_0", "q5_1", "q8_0"};
  }
  std::vector<WeightType> types;
  types.reserve(names.size() + 1);
  for (const char* name : names) types.emplace_back(Format(name));
  types.emplace_back(DType::kFloat16);
  return types;
}

double bits_each(const Outline& model, Index bytes) {
  return 8 * static_cast<double>(bytes) / static_cast<double>(model.info.parameters);
}

}  // namespace

void warn_if_quantized(const Outline& model, const NoticeCallback& notice) {
  const auto found = std::ranges::find_if(model.weights, [](const StoredWeight& weight) {
    return weight.role == Role::kMatrix && std::holds_alternative<Format>(weight.type);
  });
  if (found == model.weights.end()) return;
  notice(message("Warning: this model is quantized already (", name_of(found->type),
                 "), and rounding it again adds to that error. Its original would do better"));
}

Mix mix_for(std::string_view format, const Outline& model, bool is_gguf, bool is_pure) {
  const Mix::Use for_folder = !is_pure && !why_not_compressed_tensors(model, format)
                                  ? Mix::Use::kCompressedTensors
                                  : Mix::Use::kRun;
  return {format, model.checkpoint.config, is_gguf ? Mix::Use::kGguf : for_folder, is_pure};
}

Plan::Plan(const Outline& model, const Mix& mix, const NoticeCallback& notice) : model_(&model) {
  std::vector<std::string> notices;
  for (const StoredWeight& weight : model.weights) {
    types_.emplace(&weight, mix.type_of(weight, notices));
  }
  std::ranges::for_each(notices, notice);
}

void Plan::check_budget(const Outline& model, double bits) {
  Index least = 0;
  for (const StoredWeight& weight : model.weights)
    least += bytes_as(weight, choices_for(weight)[0]);
  if (!std::isfinite(bits) || bits < bits_each(model, least)) {
    throw ValueError(message("a budget of ", bits, " bits cannot be met; the smallest that can is ",
                             std::ceil(bits_each(model, least) * 100) / 100, " bits a weight (",
                             ceil_div(least, 1'000'000), " MB)"));
  }
}

Plan::Plan(const Outline& model, double bits, std::span<const Window> calibration,
           const RoundingOptions& options, const ProgressCallback& progress)
    : model_(&model) {
  check_budget(model, bits);
  ByWeight<std::vector<WeightType>> choices;
  for (const StoredWeight& weight : model.weights) choices[&weight] = choices_for(weight);
  const TrialWindows trial = trial_windows(calibration);
  ByWeight<std::vector<double>> harm = estimate_harm(
      model, choices, {trial.fitted, trial.judged, options.search, options.seed}, progress);

  std::vector<std::vector<Offer>> offers;
  for (const StoredWeight& weight : model.weights) {
    const std::vector<WeightType>& types = choices[&weight];
    harm[&weight].resize(types.size());
    offers.emplace_back();
    for (std::size_t i = 0; i < types.size(); ++i) {
      offers.back().push_back({bytes_as(weight, types[i]), harm[&weight][i]});
    }
  }
  const double budget = std::min(bits, 32.0) * static_cast<double>(model.info.parameters) / 8;
  const std::vector<std::size_t> chosen =
      best_within(offers, static_cast<Index>(std::round(budget)));
  for (std::size_t i = 0; i < chosen.size(); ++i) {
    const StoredWeight& weight = model.weights[i];
    types_.emplace(&weight, choices[&weight][chosen[i]]);
    if (weight.role != Role::kFloats) harm_[&weight] = offers[i][chosen[i]].harm;
  }
}

Index Plan::bytes() const {
  Index total = 0;
  for (const auto& [weight, type] : types_) total += bytes_as(*weight, type);
  return total;
}

double Plan::bits_per_weight() const { return bits_each(*model_, bytes()); }

QuantizedTensorInfo Plan::describe(const StoredWeight& weight) const {
  QuantizedTensorInfo result{weight.name(), weight.shape, name_of(type_of(weight)),
                             bytes_as(weight, type_of(weight))};
  if (harm_.contains(&weight)) result.kl_divergence = harm_.at(&weight);
  return result;
}

std::vector<Tensor> Plan::round(const StoredWeight& weight, bool search,
                                std::span<const MatrixInputs> inputs) const {
  std::vector<Tensor> moments(inputs.size());
  std::ranges::transform(inputs, moments.begin(), &MatrixInputs::moments);
  std::vector<Tensor> matrices = round_weight(weight, type_of(weight), search, moments);
  for (const Tensor& matrix : matrices) {
    if (std::isfinite(peak_of(matrix).item<float>())) continue;
    const bool may_overflow = type_of(weight) == WeightType(DType::kFloat16);
    throw FormatError(message(weight.about, " has a value that is not finite",
                              may_overflow ? " in f16; bf16 has the range of f32" : ""));
  }
  if (on_rounded) on_rounded(weight, type_of(weight), search, moments, matrices);
  return matrices;
}

void Plan::calibrate(std::span<Plan> plans, std::span<const Window> windows,
                     const ProgressCallback& progress) {
  const auto visit = [&](const StoredWeight& weight, std::span<const MatrixInputs> inputs) {
    for (Plan& plan : plans) {
      if (std::holds_alternative<DType>(plan.type_of(weight))) continue;
      plan.calibrated_[&weight] = plan.round(weight, /*search=*/true, inputs);
    }
  };
  for_each_inputs(*plans[0].model_, windows, {}, visit, "Calibrating layers", progress);
}

std::vector<Tensor> Plan::take(const StoredWeight& weight, bool search) {
  if (auto held = calibrated_.extract(&weight)) return std::move(held.mapped());
  return round(weight, search);
}

}  // namespace nybble
