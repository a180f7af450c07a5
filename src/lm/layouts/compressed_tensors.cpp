// The settings that compressed-tensors writes, as for llm-compressor and vLLM.

#include <algorithm>

#include "core/message.h"
#include "lm/layouts/settings.h"

namespace nybble::layouts {
namespace {

constexpr std::string_view kMixed = "mixed-precision";
constexpr std::string_view kInWords = "pack-quantized";

std::string_view read_format(const Settings& settings) {
  return settings.choice(
      "format", {"float-quantized", "int-quantized", "naive-quantized", kInWords,
                 "nvfp4-pack-quantized", "mxfp4-pack-quantized", "mxfp8-quantized", kMixed});
}

BlockShape read_block(const Settings& weights) {
  const std::vector<Index> group = weights.integers("group_size");
  const char* implied = group.empty() ? "tensor" : (group[0] == -1 ? "channel" : "group");
  const std::string_view strategy =
      weights.choice("strategy", {"tensor", "channel", "group", "tensor_group", "block"}, implied);
  if (strategy == "tensor") return kPerTensor;
  if (strategy == "channel") return kPerRow;
  if (strategy == "block") return weights.block("block_structure");
  return weights.size("group_size");
}

void add_floats(const Settings& weights, Layout& layout) {
  if (!weights.flag("symmetric", true)) weights.reject("symmetric", "true for floats");
  const BlockShape block = read_block(weights);
  const Index bits = weights.size("num_bits", 8);
  if (bits == 8) {
    const bool is_mx = weights.text("scale_dtype", "").ends_with("uint8");
    layout.schemes.push_back({Element::kE4M3, block, is_mx ? ScaleType::kE8M0 : ScaleType::kFloat});
  } else if (bits != 4) {
    weights.reject("num_bits", "4 or 8");
  } else if (block == kNvfp4Block) {
    layout.schemes.push_back({Element::kE2M1, block, ScaleType::kE4M3, kPacked, kScale, kDivisor});
  } else if (block == kMxBlock) {
    layout.schemes.push_back({Element::kE2M1, block, ScaleType::kE8M0, kPacked});
  } else {
    weights.reject("group_size", "16 or 32 for 4-bit floats");
  }
}

void add_integers(const Settings& weights, std::string_view format, Layout& layout) {
  const Index bits = weights.size("num_bits", 8);
  if (bits > 8 || (format == kInWords && bits != 4 && bits != 8)) {
    weights.reject("num_bits", "4 or 8");
  }
  Scheme scheme{.element = Element::kInt8,
                .block = read_block(weights),
                .has_zero_points = !weights.flag("symmetric", true)};
  // Unless they are packed, codes of any width take a byte each.
  if (format != kInWords) layout.schemes.push_back(scheme);
  if ((format == kInWords || format == kMixed) && (bits == 4 || bits == 8)) {
    scheme.element = bits == 4 ? Element::kInt4 : Element::kInt8;
    scheme.codes = kPacked;
    layout.schemes.push_back(scheme);
  }
}

void add_weights(const Settings& weights, std::string_view format, Layout& layout) {
  const bool is_float = weights.choice("type", {"int", "float"}, "int") == "float";
  weights.allow_only({"type", "num_bits", "symmetric", "strategy", "group_size", "block_structure",
                      "actorder", "scale_dtype", "zp_dtype", "observer", "observer_kwargs"});
  // These two changed only the order of rounding. The others scatter each group over its row.
  if (weights.is_set("actorder")) weights.choice("actorder", {"weight", "static"});
  if (is_float) {
    add_floats(weights, layout);
  } else {
    add_integers(weights, format, layout);
  }
}

}  // namespace

Layout compressed_tensors_layout(const Settings& settings) {
  settings.allow_only({"quant_method", "version", "format", "quantization_status", "config_groups",
                       "ignore", "kv_cache_scheme", "global_compression_ratio", "sparsity_config"});
  // Pruned weights that are stored with their zeros are weights like any others.
  settings.part("sparsity_config").choice("format", {"dense"}, "dense");
  // Early versions called compressed weights frozen.
  settings.choice("quantization_status", {"compressed", "frozen"}, "compressed");

  Layout layout{.rounds_activations = settings.is_set("kv_cache_scheme")};
  for (const Settings& group : settings.part("config_groups").parts()) {
    group.allow_only({"targets", "format", "weights", "input_activations", "output_activations"});
    if (group.has("input_activations") || group.has("output_activations")) {
      layout.rounds_activations = true;
    }
    if (!group.has("weights")) continue;
    Layout own;
    add_weights(group.part("weights"), read_format(group.has("format") ? group : settings), own);
    for (const Scheme& scheme : own.schemes) {
      if (std::ranges::count(layout.schemes, scheme) == 0) layout.schemes.push_back(scheme);
    }
    // Each weight is tried against every scheme.
    constexpr std::size_t kMaxSchemes = 256;
    if (layout.schemes.size() > kMaxSchemes) {
      settings.reject("config_groups", message("at most ", kMaxSchemes, " different schemes"));
    }
  }
  return layout;
}

}  // namespace nybble::layouts
