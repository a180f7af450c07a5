// The settings that NVIDIA's Model Optimizer writes.

#include <algorithm>

#include "core/message.h"
#include "lm/layouts/settings.h"

namespace nybble::layouts {
namespace {

constexpr std::string_view kMixed = "MIXED_PRECISION";

struct Algorithm {
  std::string_view name;
  Scheme scheme;
  bool rounds_activations = true;
};

constexpr Scheme kNvfp4{.element = Element::kE2M1,
                        .block = kNvfp4Block,
                        .scale_type = ScaleType::kE4M3,
                        .tensor_scale = kMultiplier};

constexpr Algorithm kAlgorithms[] = {
    {"FP8", {Element::kE4M3, kPerTensor}},
    {"FP8_PER_CHANNEL_PER_TOKEN", {Element::kE4M3, kPerRow}},
    {"MXFP8", {Element::kE4M3, kMxBlock, ScaleType::kE8M0}},
    {"NVFP4", kNvfp4},
    {"W4A16_NVFP4", kNvfp4, false},
    {"W8A16", {Element::kInt8, kPerRow}, false},
};

void add_algorithm(const Settings& settings, bool may_mix, Layout& layout) {
  std::vector<std::string_view> names;
  for (const Algorithm& algorithm : kAlgorithms) names.push_back(algorithm.name);
  if (may_mix) names.push_back(kMixed);
  const std::string_view name = settings.choice("quant_algo", names);
  if (name == kMixed) {
    for (const Settings& layer : settings.part("quantized_layers").parts()) {
      add_algorithm(layer, /*may_mix=*/false, layout);
      layer.allow_only({"quant_algo", "group_size"});
    }
    return;
  }
  const Algorithm& algorithm = *std::ranges::find(kAlgorithms, name, &Algorithm::name);
  const Index group = algorithm.scheme.block.columns;
  if (group != 0 && settings.size("group_size", group) != group) {
    settings.reject("group_size", message(group, " for ", name));
  }
  if (std::ranges::count(layout.schemes, algorithm.scheme) == 0) {
    layout.schemes.push_back(algorithm.scheme);
  }
  layout.rounds_activations = layout.rounds_activations || algorithm.rounds_activations;
}

}  // namespace

Layout modelopt_layout(const Settings& settings) {
  Layout layout{.rounds_activations =
                    settings.is_set("kv_cache_quant_algo") || settings.is_set("kv_cache_scheme")};
  // A model may quantize its KV cache alone.
  if (settings.has("quant_algo") || !layout.rounds_activations) {
    add_algorithm(settings, /*may_mix=*/true, layout);
  }
  // config_groups repeats quant_algo, for programs that know only compressed-tensors.
  settings.allow_only({"quant_method", "quant_library", "producer", "quant_algo", "group_size",
                       "quantized_layers", "config_groups", "ignore", "exclude_modules",
                       "kv_cache_quant_algo", "kv_cache_scheme"});
  return layout;
}

}  // namespace nybble::layouts
