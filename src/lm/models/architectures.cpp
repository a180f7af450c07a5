#include "lm/models/architectures.h"

#include <algorithm>
#include <set>

#include "core/ascii.h"
#include "core/message.h"
#include "nybble/error.h"

namespace nybble {

extern const NetworkKind kDecoderNetwork;
extern const NetworkKind kGpt2Network;

namespace {

using Biases = DecoderTraits::Biases;
using Windows = DecoderTraits::Windows;
using Mixtures = DecoderTraits::Mixtures;

constexpr std::string_view kMistralDefaults = R"({
  "vocab_size": 32000, "hidden_size": 4096, "intermediate_size": 14336, "num_hidden_layers": 32,
  "num_attention_heads": 32, "num_key_value_heads": 8, "max_position_embeddings": 131072,
  "rms_norm_eps": 1e-6, "sliding_window": 4096})";

// llama.cpp neither writes nor reads a window for these models.
constexpr SettingNames kMistralSettings[] = {
    {"attention.sliding_window", "sliding_window", SettingKind::kSize, /*is_optional=*/true},
};

constexpr SettingNames kMixtralSettings[] = {
    kMistralSettings[0],
    {"expert_count", "num_experts"},
    {"expert_used_count", "num_experts_per_tok"},
};

constexpr SettingNames kQwen3MoeSettings[] = {
    {"expert_count", "num_experts"},
    {"expert_used_count", "num_experts_per_tok"},
    {"expert_feed_forward_length", "moe_intermediate_size", SettingKind::kSize,
     /*is_optional=*/true},
    {"expert_weights_norm", "norm_topk_prob", SettingKind::kFlag, /*is_optional=*/true},
};

constexpr GgufTraits as_llama(std::string_view sign, std::span<const SettingNames> settings,
                              bool applies_tensor_scales = true) {
  return {.name = "llama",
          .sign = sign,
          .settings = settings,
          .pairing = RopePairing::kAdjacent,
          .applies_rope_divisors = true,
          .applies_output_bias = true,
          .applies_tensor_scales = applies_tensor_scales};
}

// A GGUF file is of the first of these that fits it.
// clang-format off
constexpr Architecture kArchitectures[] = {
    {"gpt2", &kGpt2Network,
     R"({"vocab_size": 50257, "n_embd": 768, "n_layer": 12, "n_head": 12, "n_positions": 1024,
         "layer_norm_epsilon": 1e-5})",
     {}, {.name = "gpt2"}},
    {"mixtral", &kDecoderNetwork,
     R"({"vocab_size": 32000, "hidden_size": 4096, "intermediate_size": 14336,
         "num_hidden_layers": 32, "num_attention_heads": 32, "num_key_value_heads": 8,
         "max_position_embeddings": 131072, "rms_norm_eps": 1e-5, "rope_theta": 1000000,
         "num_experts": 8, "num_experts_per_tok": 2})",
     {.windows = Windows::kEveryLayer, .mixtures = Mixtures::kEveryLayer},
     as_llama("expert_count", kMixtralSettings, /*applies_tensor_scales=*/false)},
    {"mistral", &kDecoderNetwork, kMistralDefaults, {.windows = Windows::kListedLayers},
     as_llama("attention.sliding_window", kMistralSettings)},
    {"llama", &kDecoderNetwork,
     R"({"vocab_size": 32000, "hidden_size": 4096, "intermediate_size": 11008,
         "num_hidden_layers": 32, "num_attention_heads": 32, "max_position_embeddings": 2048,
         "rms_norm_eps": 1e-6})",
     {.biases = Biases::kAll}, as_llama("", {})},
    {"ministral", &kDecoderNetwork, kMistralDefaults, {.windows = Windows::kListedLayers},
     as_llama("", kMistralSettings)},
    {"qwen2", &kDecoderNetwork,
     R"({"vocab_size": 151936, "hidden_size": 4096, "intermediate_size": 22016,
         "num_hidden_layers": 32, "num_attention_heads": 32, "num_key_value_heads": 32,
         "max_position_embeddings": 32768, "rms_norm_eps": 1e-6, "sliding_window": 4096,
         "max_window_layers": 28})",
     {.biases = Biases::kQkv, .windows = Windows::kUpperLayers}, {.name = "qwen2"}},
    {"qwen3", &kDecoderNetwork,
     R"({"vocab_size": 151936, "hidden_size": 4096, "intermediate_size": 22016,
         "num_hidden_layers": 32, "num_attention_heads": 32, "num_key_value_heads": 32,
         "head_dim": 128, "max_position_embeddings": 32768, "rms_norm_eps": 1e-6,
         "sliding_window": 4096, "max_window_layers": 28})",
     {.biases = Biases::kAttention, .windows = Windows::kUpperLayers, .normalizes_heads = true},
     {.name = "qwen3", .applies_tensor_scales = true}},
    {"qwen3_moe", &kDecoderNetwork,
     R"({"vocab_size": 151936, "hidden_size": 2048, "intermediate_size": 6144,
         "num_hidden_layers": 24, "num_attention_heads": 32, "num_key_value_heads": 4,
         "max_position_embeddings": 32768, "rms_norm_eps": 1e-6, "sliding_window": 4096,
         "num_experts": 128, "num_experts_per_tok": 8, "moe_intermediate_size": 768,
         "norm_topk_prob": false})",
     {.biases = Biases::kAttention, .windows = Windows::kSwitched,
      .mixtures = Mixtures::kChosenLayers, .normalizes_heads = true},
     {.name = "qwen3moe", .settings = kQwen3MoeSettings}},
};
// clang-format on

// Every config that transformers writes has these, so a lack of one is a likely cause of an error.
constexpr std::string_view kMainSizes[] = {
    "vocab_size",          "hidden_size", "intermediate_size", "num_hidden_layers",
    "num_attention_heads", "n_embd",      "n_layer",           "n_positions"};

template <class NameOf>
[[noreturn]] void reject_architecture(const Config& config, std::string_view key, NameOf name_of) {
  std::set<std::string_view> known;
  for (const Architecture& architecture : kArchitectures) known.insert(name_of(architecture));
  known.erase("");
  config.reject(key, "a known architecture: " + join_names(known, std::identity{}));
}

}  // namespace

std::unique_ptr<Network> Architecture::load(const Checkpoint& checkpoint, Weights& weights) const {
  try {
    return kind->load(*this, checkpoint, weights);
  } catch (const FormatError& error) {
    const Config completed = checkpoint.config.with_defaults(defaults);
    std::string text = error.what();
    for (const std::string_view key : kMainSizes) {
      if (checkpoint.config.has(key) || !completed.has(key)) continue;
      text += message(" (", key, " is missing, so it is taken to be ", completed.size(key), ")");
    }
    throw FormatError(text);
  }
}

std::vector<SettingNames> Architecture::gguf_settings() const {
  std::vector<SettingNames> rows(gguf.settings.begin(), gguf.settings.end());
  if (const GgufDialect* dialect = kind->gguf) {
    rows.insert(rows.begin(), dialect->settings.begin(), dialect->settings.end());
  }
  return rows;
}

const Architecture& find_architecture(const Config& config) {
  const std::string type = to_lower(config.text("model_type"));
  const auto* found = std::ranges::find(kArchitectures, type, &Architecture::model_type);
  if (found != std::end(kArchitectures)) return *found;
  reject_architecture(config, "model_type", [](const Architecture& row) { return row.model_type; });
}

const Architecture& find_gguf_architecture(const Config& metadata) {
  constexpr std::string_view kKey = "general.architecture";
  const std::string wanted = to_lower(metadata.text(kKey));
  for (const Architecture& row : kArchitectures) {
    const GgufTraits& gguf = row.gguf;
    if (gguf.name.empty() || gguf.name != wanted) continue;
    if (gguf.sign.empty() || metadata.count(gguf.key(gguf.sign), 0) > 0) return row;
  }
  reject_architecture(metadata, kKey, [](const Architecture& row) { return row.gguf.name; });
}

}  // namespace nybble
