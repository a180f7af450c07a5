#include "lm/models/decoder_settings.h"

#include <algorithm>

#include "core/message.h"

namespace nybble {

DecoderSettings::DecoderSettings(const Architecture& architecture, const Config& given)
    : config(given.with_defaults(architecture.defaults)),
      sizes{.layers = config.size("num_hidden_layers"),
            .context = config.size("max_position_embeddings"),
            .vocabulary = config.size("vocab_size")},
      width(config.size("hidden_size")),
      mlp_width(config.size("intermediate_size")),
      heads(config.size("num_attention_heads")),
      key_heads(config.size("num_key_value_heads", heads)),
      head_size(config.size("head_dim", width / heads)),
      eps(config.number("rms_norm_eps")),
      normalizes_heads(architecture.traits.normalizes_heads) {
  const std::string activation = config.text("hidden_act", "silu");
  if (activation != "silu" && activation != "swish") config.reject("hidden_act", "silu");
  if (!config.flag("is_causal", true)) config.reject("is_causal", "true");
  if (heads % key_heads != 0) {
    config.reject("num_key_value_heads", "a divisor of num_attention_heads");
  }
  if (head_size == 0 || head_size % 2 != 0) config.reject("head_dim", "a positive even number");
  read_biases(architecture.traits.biases);
  read_windows(architecture.traits.windows);
  read_mixtures(architecture.traits.mixtures);
}

void DecoderSettings::read_biases(DecoderTraits::Biases kind) {
  using enum DecoderTraits::Biases;
  output_bias = (kind == kAttention || kind == kAll) && config.flag("attention_bias", false);
  qkv_bias = kind == kQkv || output_bias;
  mlp_bias = kind == kAll && config.flag("mlp_bias", false);
}

void DecoderSettings::read_windows(DecoderTraits::Windows kind) {
  using enum DecoderTraits::Windows;
  const bool has_switch = kind == kSwitched || kind == kUpperLayers;
  const bool is_on = has_switch ? config.flag("use_sliding_window", false) : kind != kNone;
  if (is_on && config.has("sliding_window")) window_ = config.size("sliding_window");
  if (!config.has("layer_types")) {
    if (window_ && kind == kUpperLayers) first_window_layer_ = config.count("max_window_layers");
    return;
  }

  const std::vector<std::string> types = config.texts("layer_types");
  if (std::ssize(types) != sizes.layers) {
    config.reject("layer_types", message("one for each of the ", sizes.layers, " layers"));
  }
  const bool may_differ = window_ && (kind == kListedLayers || kind == kUpperLayers);
  for (const std::string& type : types) {
    const bool slides = type == "sliding_attention";
    if (!slides && type != "full_attention") {
      config.reject("layer_types", "full_attention or sliding_attention, not " + type);
    }
    if (!may_differ && slides != window_.has_value()) {
      config.reject("layer_types", window_ ? "sliding_attention throughout, in this architecture"
                                           : "full_attention, since no sliding window is in use");
    }
    listed_windows_.push_back(slides);
  }
}

void DecoderSettings::read_mixtures(DecoderTraits::Mixtures kind) {
  using enum DecoderTraits::Mixtures;
  if (kind == kNone) return;
  const char* count_key = config.has("num_local_experts") ? "num_local_experts" : "num_experts";
  if (kind == kChosenLayers && config.count(count_key) == 0) return;
  MixtureSettings mixture{.experts = config.size(count_key),
                          .chosen = config.size("num_experts_per_tok"),
                          .width = mlp_width,
                          .normalizes = true};
  if (mixture.chosen > mixture.experts) {
    config.reject("num_experts_per_tok", message("at most the ", mixture.experts, " experts"));
  }
  if (kind == kChosenLayers) {
    mixture.width = config.size("moe_intermediate_size");
    mixture.normalizes = config.flag("norm_topk_prob", false);
    mixture_step_ = config.size("decoder_sparse_step", 1);
    single_mlp_layers_ = config.integers("mlp_only_layers");
  }
  mixture_ = mixture;
  sizes.has_experts = true;
}

std::optional<Index> DecoderSettings::window(Index layer) const {
  const bool slides =
      listed_windows_.empty() ? layer >= first_window_layer_ : listed_windows_[layer];
  return slides ? window_ : std::nullopt;
}

std::optional<MixtureSettings> DecoderSettings::mixture(Index layer) const {
  const bool mixes =
      (layer + 1) % mixture_step_ == 0 && std::ranges::count(single_mlp_layers_, layer) == 0;
  return mixes ? mixture_ : std::nullopt;
}

}  // namespace nybble
