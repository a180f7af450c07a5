// The settings of DeepSeek's and Qwen's FP8 releases, which transformers also writes.

#include "lm/layouts/settings.h"

namespace nybble::layouts {

Layout fp8_layout(const Settings& settings) {
  settings.allow_only({"quant_method", "fmt", "activation_scheme", "weight_block_size", "scale_fmt",
                       "expert_dtype", "kv_cache_scheme", "dequantize", "modules_to_not_convert",
                       "modules_to_convert", "ignored_layers"});
  settings.choice("fmt", {"e4m3"}, "e4m3");
  settings.choice("expert_dtype", {"fp8"}, "fp8");
  settings.choice("activation_scheme", {"dynamic", "static"}, "dynamic");

  Layout layout{.rounds_activations = true};
  BlockShape block(128, 128);
  if (settings.has("weight_block_size")) {
    block = settings.block("weight_block_size");
  } else {
    // One scale for the tensor, under transformers' name or AutoFP8's.
    layout.schemes = {{.element = Element::kE4M3, .block = kPerTensor, .scales = kScaleInv},
                      {.element = Element::kE4M3, .block = kPerTensor}};
    if (settings.has_key("weight_block_size")) block = kPerTensor;
  }
  Scheme scheme{.element = Element::kE4M3, .block = block, .scales = kScaleInv};
  layout.schemes.push_back(scheme);
  // Powers of two are stored as floats by some, and as exponents by others.
  if (settings.choice("scale_fmt", {"float", "ue8m0"}, "float") == "ue8m0") {
    scheme.scale_type = ScaleType::kE8M0;
    layout.schemes.push_back(scheme);
  }
  return layout;
}

}  // namespace nybble::layouts
