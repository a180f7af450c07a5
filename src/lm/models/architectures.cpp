#include "lm/models/architectures.h"

#include <algorithm>

#include "core/ascii.h"
#include "core/message.h"
#include "nybble/error.h"

namespace nybble {
namespace {

using Biases = DecoderTraits::Biases;
using Windows = DecoderTraits::Windows;
using Mixtures = DecoderTraits::Mixtures;

constexpr std::string_view kMistralDefaults = R"({
  "vocab_size": 32000, "hidden_size": 4096, "intermediate_size": 14336, "num_hidden_layers": 32,
  "num_attention_heads": 32, "num_key_value_heads": 8, "max_position_embeddings": 131072,
  "rms_norm_eps": 1e-6, "sliding_window": 4096})";

// clang-format off
constexpr Architecture kArchitectures[] = {
    {"gpt2", load_gpt2,
     R"({"vocab_size": 50257, "n_embd": 768, "n_layer": 12, "n_head": 12, "n_positions": 1024,
         "layer_norm_epsilon": 1e-5})"},
    {"llama", load_decoder,
     R"({"vocab_size": 32000, "hidden_size": 4096, "intermediate_size": 11008,
         "num_hidden_layers": 32, "num_attention_heads": 32, "max_position_embeddings": 2048,
         "rms_norm_eps": 1e-6})",
     {.biases = Biases::kAll}},
    {"ministral", load_decoder, kMistralDefaults, {.windows = Windows::kListedLayers}},
    {"mistral", load_decoder, kMistralDefaults, {.windows = Windows::kListedLayers}},
    {"mixtral", load_decoder,
     R"({"vocab_size": 32000, "hidden_size": 4096, "intermediate_size": 14336,
         "num_hidden_layers": 32, "num_attention_heads": 32, "num_key_value_heads": 8,
         "max_position_embeddings": 131072, "rms_norm_eps": 1e-5, "rope_theta": 1000000,
         "num_experts": 8, "num_experts_per_tok": 2})",
     {.windows = Windows::kEveryLayer, .mixtures = Mixtures::kEveryLayer}},
    {"qwen2", load_decoder,
     R"({"vocab_size": 151936, "hidden_size": 4096, "intermediate_size": 22016,
         "num_hidden_layers": 32, "num_attention_heads": 32, "num_key_value_heads": 32,
         "max_position_embeddings": 32768, "rms_norm_eps": 1e-6, "sliding_window": 4096,
         "max_window_layers": 28})",
     {.biases = Biases::kQkv, .windows = Windows::kUpperLayers}},
    {"qwen3", load_decoder,
     R"({"vocab_size": 151936, "hidden_size": 4096, "intermediate_size": 22016,
         "num_hidden_layers": 32, "num_attention_heads": 32, "num_key_value_heads": 32,
         "head_dim": 128, "max_position_embeddings": 32768, "rms_norm_eps": 1e-6,
         "sliding_window": 4096, "max_window_layers": 28})",
     {.biases = Biases::kAttention, .windows = Windows::kUpperLayers, .normalizes_heads = true}},
    {"qwen3_moe", load_decoder,
     R"({"vocab_size": 151936, "hidden_size": 2048, "intermediate_size": 6144,
         "num_hidden_layers": 24, "num_attention_heads": 32, "num_key_value_heads": 4,
         "max_position_embeddings": 32768, "rms_norm_eps": 1e-6, "sliding_window": 4096,
         "num_experts": 128, "num_experts_per_tok": 8, "moe_intermediate_size": 768,
         "norm_topk_prob": false})",
     {.biases = Biases::kAttention, .windows = Windows::kSwitched,
      .mixtures = Mixtures::kChosenLayers, .normalizes_heads = true}},
};
// clang-format on

// Every config that transformers writes has these, so a lack of one is a likely cause of an error.
constexpr std::string_view kMainSizes[] = {
    "vocab_size",          "hidden_size", "intermediate_size", "num_hidden_layers",
    "num_attention_heads", "n_embd",      "n_layer",           "n_positions"};

}  // namespace

std::unique_ptr<Network> Architecture::load(const Checkpoint& checkpoint, Weights& weights) const {
  try {
    return loader(*this, checkpoint, weights);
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

const Architecture& find_architecture(const Config& config) {
  const std::string type = to_lower(config.text("model_type"));
  const auto* found = std::ranges::find(kArchitectures, type, &Architecture::model_type);
  if (found == std::end(kArchitectures)) {
    config.reject("model_type", "a known architecture: " +
                                    join_names(kArchitectures, [](const Architecture& known) {
                                      return known.model_type;
                                    }));
  }
  return *found;
}

}  // namespace nybble
