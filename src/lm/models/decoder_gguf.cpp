// The decoder in GGUF files: its names, then reading, then writing.

#include "lm/models/decoder_gguf.h"

#include <algorithm>
#include <charconv>

#include "core/message.h"
#include "lm/gguf_settings.h"
#include "lm/models/decoder_settings.h"
#include "lm/models/rope_settings.h"
#include "nybble/ops/shape.h"

namespace nybble {
namespace {

constexpr TensorNames kDecoderTensors[] = {
    {"token_embd", "model.embed_tokens"},
    {"output_norm", "model.norm"},
    {"output", "lm_head"},
    {"rope_freqs", "rope_freqs"},
    {"blk.#.attn_norm", "model.layers.#.input_layernorm"},
    {"blk.#.attn_q", "model.layers.#.self_attn.q_proj"},
    {"blk.#.attn_k", "model.layers.#.self_attn.k_proj"},
    {"blk.#.attn_v", "model.layers.#.self_attn.v_proj"},
    {"blk.#.attn_q_norm", "model.layers.#.self_attn.q_norm"},
    {"blk.#.attn_k_norm", "model.layers.#.self_attn.k_norm"},
    {"blk.#.attn_output", "model.layers.#.self_attn.o_proj"},
    {"blk.#.ffn_norm", "model.layers.#.post_attention_layernorm"},
    {"blk.#.ffn_gate", "model.layers.#.mlp.gate_proj"},
    {"blk.#.ffn_up", "model.layers.#.mlp.up_proj"},
    {"blk.#.ffn_down", "model.layers.#.mlp.down_proj"},
    {"blk.#.ffn_gate_inp", "model.layers.#.mlp.gate"},
    {"blk.#.ffn_gate_inp", "model.layers.#.block_sparse_moe.gate"},
    {"blk.#.ffn_gate_exps", "model.layers.#.mlp.experts.gate_proj"},
    {"blk.#.ffn_up_exps", "model.layers.#.mlp.experts.up_proj"},
    {"blk.#.ffn_gate_up_exps", "model.layers.#.mlp.experts.gate_up_proj"},
    {"blk.#.ffn_down_exps", "model.layers.#.mlp.experts.down_proj"},
    // Early files have a tensor for each expert. llama.cpp itself no longer reads them.
    {"blk.#.ffn_gate.#", "model.layers.#.mlp.experts.#.gate_proj"},
    {"blk.#.ffn_up.#", "model.layers.#.mlp.experts.#.up_proj"},
    {"blk.#.ffn_down.#", "model.layers.#.mlp.experts.#.down_proj"},
    {"blk.#.ffn_gate.#", "model.layers.#.block_sparse_moe.experts.#.w1"},
    {"blk.#.ffn_up.#", "model.layers.#.block_sparse_moe.experts.#.w3"},
    {"blk.#.ffn_down.#", "model.layers.#.block_sparse_moe.experts.#.w2"},
    // Mixture takes either name of the block with either name of its matrices.
    {"blk.#.ffn_gate.#", "model.layers.#.mlp.experts.#.w1"},
    {"blk.#.ffn_up.#", "model.layers.#.mlp.experts.#.w3"},
    {"blk.#.ffn_down.#", "model.layers.#.mlp.experts.#.w2"},
    {"blk.#.ffn_gate.#", "model.layers.#.block_sparse_moe.experts.#.gate_proj"},
    {"blk.#.ffn_up.#", "model.layers.#.block_sparse_moe.experts.#.up_proj"},
    {"blk.#.ffn_down.#", "model.layers.#.block_sparse_moe.experts.#.down_proj"},
    {"blk.#.ffn_gate_exps", "model.layers.#.block_sparse_moe.experts.gate_proj"},
    {"blk.#.ffn_up_exps", "model.layers.#.block_sparse_moe.experts.up_proj"},
    {"blk.#.ffn_down_exps", "model.layers.#.block_sparse_moe.experts.down_proj"},
};

constexpr SettingNames kDecoderSettings[] = {
    {"block_count", "num_hidden_layers"},
    {"context_length", "max_position_embeddings"},
    {"embedding_length", "hidden_size"},
    {"feed_forward_length", "intermediate_size"},
    {"attention.head_count", "num_attention_heads"},
    {"attention.head_count_kv", "num_key_value_heads", SettingKind::kSize, /*is_optional=*/true},
    {"attention.key_length", "head_dim", SettingKind::kSize, /*is_optional=*/true},
    {"attention.layer_norm_rms_epsilon", "rms_norm_eps", SettingKind::kNumber},
    {"rope.freq_base", "rope_theta", SettingKind::kNumber, /*is_optional=*/true},
};

std::vector<Index> layers_with_one_mlp(const UnreadTensors& tensors) {
  constexpr std::string_view kStart = "blk.";
  std::vector<Index> layers;
  for (const auto& [name, tensor] : tensors) {
    if (!name.starts_with(kStart) || !name.ends_with(".ffn_down.weight")) continue;
    std::from_chars(name.data() + kStart.size(), name.data() + name.size(), layers.emplace_back());
  }
  return layers;
}

// The converter can join the rows of Q, K and V. A tensor of another size is left to be refused.
void split_fused_qkv(UnreadTensors& tensors, Index query_rows, Index key_rows) {
  if (key_rows == 0) return;  // DecoderSettings refuses heads of no size.
  constexpr std::string_view kFused = ".attn_qkv.";
  const std::pair<const char*, Index> parts[] = {
      {".attn_q.", query_rows}, {".attn_k.", key_rows}, {".attn_v.", key_rows}};
  for (const auto& [name, fused] : UnreadTensors(tensors)) {
    const std::size_t at = name.find(kFused);
    if (at == std::string::npos || fused.info.shape.empty() ||
        fused.info.shape[0] - query_rows != 2 * key_rows) {
      continue;
    }
    Index first = 0;
    bool is_new = true;
    for (const auto& [word, rows] : parts) {
      UnreadTensor part{fused.info, [read = fused.read, first, end = first + rows] {
                          return slice(read(), 0, first, end);
                        }};
      part.info.shape[0] = rows;
      part.info.bytes = fused.info.bytes / fused.info.shape[0] * rows;
      is_new &= tensors.emplace(std::string(name).replace(at, kFused.size(), word), part).second;
      first += rows;
    }
    if (is_new) tensors.erase(name);
  }
}

void complete_decoder(Json& config, GgufSettingsReader& reader, UnreadTensors& tensors) {
  const auto size = [&](const char* key) { return config.at(key).get<Index>(); };
  const Index head_size = config.at("head_dim").is_null()
                              ? size("hidden_size") / size("num_attention_heads")
                              : size("head_dim");
  reader.expect_size("attention.value_length", head_size, "the size of a key");
  reader.expect_size("rope.dimension_count", head_size, "the size of a head");
  const Index heads = size("num_attention_heads");
  const bool is_grouped = !config.at("num_key_value_heads").is_null();
  split_fused_qkv(tensors, heads * head_size,
                  (is_grouped ? size("num_key_value_heads") : heads) * head_size);
  config["rope_scaling"] = reader.rope_scaling();
  config["attention_bias"] = tensors.contains("blk.0.attn_q.bias");
  config["mlp_bias"] = tensors.contains("blk.0.ffn_up.bias");
  if (!config.contains("moe_intermediate_size")) return;

  if (config["moe_intermediate_size"].is_null()) {
    config["moe_intermediate_size"] = size("intermediate_size") / size("num_experts_per_tok");
  }
  if (config["norm_topk_prob"].is_null()) config["norm_topk_prob"] = true;
  config["mlp_only_layers"] = layers_with_one_mlp(tensors);
}

bool has_setting(const GgufTraits& family, std::string_view name) {
  return std::ranges::count(family.settings, name, &SettingNames::transformers) > 0;
}

void add_window(GgufSettings& settings, const DecoderSettings& decoder, Json& values) {
  const auto window = [&](Index layer) {
    return std::min(decoder.window(layer).value_or(decoder.sizes.context), decoder.sizes.context);
  };
  const bool has_key = has_setting(settings.architecture->gguf, "sliding_window");
  for (Index layer = 0; layer < decoder.sizes.layers; ++layer) {
    if (window(layer) != (has_key ? window(0) : decoder.sizes.context)) {
      reject_for_gguf(decoder.config, "sliding_window", has_key ? "one for all layers" : "none");
    }
  }
  if (window(0) == decoder.sizes.context) return;
  values["sliding_window"] = window(0);
  settings.notices.push_back(
      message("llama.cpp ignores this model's sliding window, and so agrees ",
              "with it only for the first ", window(0), " tokens"));
}

void add_mixture(const DecoderSettings& decoder, Json& values) {
  const std::optional<MixtureSettings> mixture = decoder.mixture(0);
  for (Index layer = 0; layer < decoder.sizes.layers; ++layer) {
    if (decoder.mixture(layer)) continue;
    const Config& config = decoder.config;
    if (config.size("decoder_sparse_step", 1) != 1)
      reject_for_gguf(config, "decoder_sparse_step", "1");
    reject_for_gguf(config, "mlp_only_layers", "experts in every layer");
  }
  if (!mixture->normalizes) reject_for_gguf(decoder.config, "norm_topk_prob", "true");
  values.update({{"num_experts", mixture->experts},
                 {"num_experts_per_tok", mixture->chosen},
                 {"moe_intermediate_size", mixture->width}});
}

void add_rope_scaling(GgufSettings& settings, const DecoderSettings& decoder) {
  const Config& config = decoder.config;
  const std::vector<double> plain = rope_frequencies(decoder.head_size, configured_base(config));
  const std::vector<double> scaled = configured_frequencies(config, decoder.head_size);
  std::vector<float> divisors(plain.size());
  std::ranges::transform(plain, scaled, divisors.begin(),
                         [](double from, double to) { return static_cast<float>(from / to); });

  const GgufTraits& family = settings.architecture->gguf;
  if (std::ranges::count(divisors, divisors[0]) < std::ssize(divisors)) {
    const char* key = config.has("rope_scaling") ? "rope_scaling" : "rope_parameters";
    if (!family.applies_rope_divisors) reject_for_gguf(config, key, "linear scaling or none");
    settings.rope_divisors = tensor(divisors);
  } else if (divisors[0] != 1) {
    settings.metadata.emplace_back(family.key("rope.scaling.type"), std::string("linear"));
    settings.metadata.emplace_back(family.key("rope.scaling.factor"), divisors[0]);
  }
}

void describe_decoder(const Checkpoint& checkpoint, GgufSettings& settings) {
  const DecoderSettings decoder(*settings.architecture, checkpoint.config);
  const GgufTraits& family = settings.architecture->gguf;
  if (decoder.output_bias && !family.applies_output_bias) {
    reject_for_gguf(decoder.config, "attention_bias", "false");
  }
  Json values = {{"num_hidden_layers", decoder.sizes.layers},
                 {"max_position_embeddings", decoder.sizes.context},
                 {"hidden_size", decoder.width},
                 {"intermediate_size", decoder.mlp_width},
                 {"num_attention_heads", decoder.heads},
                 {"num_key_value_heads", decoder.key_heads},
                 {"head_dim", decoder.head_size},
                 {"rms_norm_eps", decoder.eps},
                 {"rope_theta", configured_base(decoder.config)}};
  add_window(settings, decoder, values);
  if (has_setting(family, "num_experts")) add_mixture(decoder, values);
  settings.add(values);
  for (const char* key : {"attention.value_length", "rope.dimension_count"}) {
    settings.metadata.emplace_back(family.key(key), static_cast<std::uint32_t>(decoder.head_size));
  }
  add_rope_scaling(settings, decoder);
  if (checkpoint.pairing != family.pairing) settings.interleaved_head = decoder.head_size;
}

}  // namespace

const GgufDialect kDecoderInGguf{kDecoderTensors, kDecoderSettings, complete_decoder,
                                 describe_decoder};

}  // namespace nybble
