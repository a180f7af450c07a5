#include "lm/layouts/layouts.h"

#include <algorithm>
#include <set>

#include "core/ascii.h"
#include "io/file_error.h"
#include "lm/layouts/settings.h"
#include "lm/layouts/stored_weight.h"

namespace nybble {
namespace layouts {
namespace {

namespace fs = std::filesystem;

// A module that has one of these is quantized.
constexpr std::string_view kCompanions[] = {kPacked,  kScale,     kScaleInv, kMultiplier,
                                            kDivisor, kZeroPoint, kShape};

// What a GPU rounds activations and the KV cache by. Leaving out the rounding leaves these out.
constexpr std::string_view kActivationParts[] = {
    "input_scale",      "input_zero_point", "input_global_scale",
    "activation_scale", "output_scale",     "output_zero_point",
    "kv_scale",         "prob_scale",       "q_scale",
    "q_zero_point",     "k_scale",          "k_zero_point",
    "v_scale",          "v_zero_point"};

constexpr std::pair<std::string_view, std::string_view> kRefusedParts[] = {
    {"weight_g_idx", "assigns columns to groups (actorder)"},
    {"pre_quant_scale", "rescales a layer's input (AWQ or SmoothQuant)"}};

std::string_view last_name(std::string_view name) { return name.substr(name.rfind('.') + 1); }

// The start that the names of each quantized module's tensors share.
std::set<std::string> quantized_modules(const fs::path& folder, const UnreadTensors& tensors) {
  std::set<std::string> modules;
  for (const auto& [name, tensor] : tensors) {
    const std::string_view part = last_name(name);
    for (const auto& [refused, effect] : kRefusedParts) {
      if (part == refused) reject_tensor(folder, name, effect, ", which nybble does not do");
    }
    if (std::ranges::count(kCompanions, part) != 0) {
      modules.insert(name.substr(0, name.size() - part.size()));
    }
  }
  return modules;
}

StoredWeight take_weight(const fs::path& folder, const std::string& module,
                         UnreadTensors& tensors) {
  StoredWeight weight{folder, module + std::string(kWeight), {}};
  const auto take = [&](std::string_view part) {
    if (auto entry = tensors.extract(module + std::string(part))) {
      weight.parts.emplace(part, std::move(entry.mapped()));
    }
  };
  take(kWeight);
  std::ranges::for_each(kCompanions, take);
  return weight;
}

std::string describe(const Scheme& scheme) {
  const auto size = [](Index count) { return count == 0 ? "all" : std::to_string(count); };
  std::string text = message(scheme.element, " in ", scheme.codes, ", with ");
  if (scheme.scale_type != ScaleType::kFloat) {
    text += scheme.scale_type == ScaleType::kE4M3 ? "an e4m3 " : "an e8m0 ";
  } else {
    text += "a ";
  }
  text += message(scheme.scales, scheme.has_zero_points ? " and a weight_zero_point" : "", " for ",
                  size(scheme.block.rows), " by ", size(scheme.block.columns));
  return scheme.tensor_scale.empty() ? text : message(text, ", and a ", scheme.tensor_scale);
}

[[noreturn]] void reject_weight(const StoredWeight& weight, std::string_view cause) {
  const std::string parts = join_names(weight.parts, [](const auto& part) {
    return message(part.first, " (", part.second.info.type, " ", part.second.info.shape, ")");
  });
  reject_tensor(weight.folder, weight.name, "is stored as ", parts, "; ", cause);
}

// The rows and columns that share a scale in a matrix of `shape`.
BlockShape block_within(BlockShape block, const Shape& shape) {
  const auto within = [](Index size, Index all) { return size == 0 ? all : std::min(size, all); };
  return {within(block.rows, shape[0]), within(block.columns, shape[1])};
}

UnreadTensor join_by_layout(const Layout& layout, StoredWeight weight) {
  const Scheme* chosen = nullptr;
  Shape shape;
  for (const Scheme& scheme : layout.schemes) {
    const std::optional<Shape> fit = shape_under(scheme, weight);
    if (!fit) continue;
    if (chosen == nullptr) {
      chosen = &scheme;
      shape = *fit;
    } else if (scheme.element != chosen->element ||
               block_within(scheme.block, shape) != block_within(chosen->block, shape)) {
      reject_weight(weight, message("that fits two of the config_groups: ", describe(*chosen),
                                    "; and ", describe(scheme)));
    }
  }
  if (chosen != nullptr) return join(*chosen, shape, std::move(weight));

  std::set<std::string> declared;
  for (const Scheme& scheme : layout.schemes) declared.insert(describe(scheme));
  std::string expected;
  for (const std::string& text : declared) expected += (expected.empty() ? "" : "; or ") + text;
  reject_weight(weight, expected.empty() ? "no quantization_config in config.json, and no "
                                           "hf_quant_config.json, says how to read that"
                                         : "the quantization settings call for " + expected);
}

}  // namespace
}  // namespace layouts

std::vector<std::string> join_quantized_weights(const std::filesystem::path& folder,
                                                UnreadTensors& tensors) {
  using namespace layouts;
  const std::optional<Layout> declared = read_layout(folder);
  const Layout layout = declared.value_or(Layout{});
  const std::set<std::string> modules = quantized_modules(folder, tensors);
  for (const std::string& module : modules) {
    UnreadTensor weight = join_by_layout(layout, take_weight(folder, module, tensors));
    tensors.emplace(module + std::string(kWeight), std::move(weight));
  }
  const std::size_t dropped = std::erase_if(tensors, [&](const auto& entry) {
    return declared && std::ranges::count(kActivationParts, last_name(entry.first)) != 0;
  });
  for (const auto& [name, tensor] : tensors) {
    if (is_bare_fp8(tensor.info)) {
      reject_tensor(folder, name, "is FP8 with no scale; expected a weight_scale or a ",
                    "weight_scale_inv beside it, and a quantization_config in config.json");
    }
  }
  if (dropped == 0 && (modules.empty() || !layout.rounds_activations)) return {};
  return {
      "The weights are as stored, but activations and the KV cache are not rounded as the "
      "checkpoint has them on a GPU, so results may differ slightly"};
}

void check_quantization_settings(const std::filesystem::path& folder) {
  layouts::read_layout(folder);
}

}  // namespace nybble
