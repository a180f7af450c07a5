#include "lm/gguf_translation.h"

#include <algorithm>
#include <set>
#include <vector>

#include "core/ascii.h"
#include "core/message.h"

namespace nybble {
namespace {

using enum SettingNames::Kind;
constexpr bool kOptional = true;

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
};

constexpr TensorNames kGpt2Tensors[] = {
    {"token_embd", "wte"},
    {"position_embd", "wpe"},
    {"output_norm", "ln_f"},
    {"output", "lm_head"},
    {"blk.#.attn_norm", "h.#.ln_1"},
    {"blk.#.attn_qkv", "h.#.attn.c_attn"},
    {"blk.#.attn_output", "h.#.attn.c_proj"},
    {"blk.#.ffn_norm", "h.#.ln_2"},
    {"blk.#.ffn_up", "h.#.mlp.c_fc"},
    {"blk.#.ffn_down", "h.#.mlp.c_proj"},
};

constexpr SettingNames kDecoderSettings[] = {
    {"block_count", "num_hidden_layers"},
    {"context_length", "max_position_embeddings"},
    {"embedding_length", "hidden_size"},
    {"feed_forward_length", "intermediate_size"},
    {"attention.head_count", "num_attention_heads"},
    {"attention.head_count_kv", "num_key_value_heads", kSize, kOptional},
    {"attention.key_length", "head_dim", kSize, kOptional},
    {"attention.layer_norm_rms_epsilon", "rms_norm_eps", kNumber},
    {"rope.freq_base", "rope_theta", kNumber, kOptional},
};

// llama.cpp neither writes nor reads a window for these models.
constexpr SettingNames kMistralSettings[] = {
    {"attention.sliding_window", "sliding_window", kSize, kOptional},
};

constexpr SettingNames kMixtralSettings[] = {
    kMistralSettings[0],
    {"expert_count", "num_experts"},
    {"expert_used_count", "num_experts_per_tok"},
};

constexpr SettingNames kQwen3MoeSettings[] = {
    {"expert_count", "num_experts"},
    {"expert_used_count", "num_experts_per_tok"},
    {"expert_feed_forward_length", "moe_intermediate_size", kSize, kOptional},
    {"expert_weights_norm", "norm_topk_prob", kFlag, kOptional},
};

constexpr SettingNames kGpt2Settings[] = {
    {"block_count", "n_layer"},
    {"context_length", "n_positions"},
    {"embedding_length", "n_embd"},
    {"feed_forward_length", "n_inner"},
    {"attention.head_count", "n_head"},
    {"attention.layer_norm_epsilon", "layer_norm_epsilon", kNumber},
};

constexpr RopePairing kAdjacent = RopePairing::kAdjacent;

// A file is the first of these that fits it.
// clang-format off
constexpr GgufArchitecture kArchitectures[] = {
    {"gpt2", "gpt2", "", kGpt2Tensors, kGpt2Settings},
    {"llama", "mixtral", "expert_count",
     kDecoderTensors, kDecoderSettings, kMixtralSettings, kAdjacent},
    {"llama", "mistral", "attention.sliding_window",
     kDecoderTensors, kDecoderSettings, kMistralSettings, kAdjacent},
    {"llama", "llama", "", kDecoderTensors, kDecoderSettings, {}, kAdjacent},
    {"llama", "ministral", "", kDecoderTensors, kDecoderSettings, kMistralSettings, kAdjacent},
    {"qwen2", "qwen2", "", kDecoderTensors, kDecoderSettings},
    {"qwen3", "qwen3", "", kDecoderTensors, kDecoderSettings},
    {"qwen3moe", "qwen3_moe", "", kDecoderTensors, kDecoderSettings, kQwen3MoeSettings},
};
// clang-format on

// `name`, which has the form `from` and one more word, in the form `to`.
std::optional<std::string> rewritten(std::string_view name, std::string_view from,
                                     std::string_view to) {
  std::string result(to);
  for (const char wanted : from) {
    const std::size_t length = wanted == '#' ? name.find_first_not_of("0123456789") : 1;
    if (name.empty() || length == 0 || length == std::string_view::npos) return std::nullopt;
    if (wanted == '#') {
      result.replace(result.find('#'), 1, name.substr(0, length));
    } else if (name[0] != wanted) {
      return std::nullopt;
    }
    name.remove_prefix(length);
  }
  if (name.rfind('.') != 0) return std::nullopt;
  return result.append(name);
}

[[noreturn]] void reject_architecture(const Config& config, std::string_view key,
                                      std::string_view GgufArchitecture::* name) {
  std::set<std::string_view> known;
  for (const GgufArchitecture& architecture : kArchitectures) known.insert(architecture.*name);
  config.reject(key, "a known architecture: " + join_names(known, std::identity{}));
}

}  // namespace

std::string GgufArchitecture::key(std::string_view setting) const {
  return message(name, ".", setting);
}

std::optional<std::string> GgufArchitecture::transformers_name(std::string_view gguf_name) const {
  for (const TensorNames& row : tensors) {
    if (auto result = rewritten(gguf_name, row.gguf, row.transformers)) return result;
  }
  return std::nullopt;
}

std::optional<std::string> GgufArchitecture::gguf_name(std::string_view transformers_name) const {
  // GPT-2's names may have a prefix, and those of stacks of experts no ending.
  std::string whole(transformers_name);
  if (constexpr std::string_view kPrefix = "transformer."; whole.starts_with(kPrefix)) {
    whole.erase(0, kPrefix.size());
  }
  if (whole.ends_with("_proj")) whole += ".weight";
  for (const TensorNames& row : tensors) {
    if (auto result = rewritten(whole, row.transformers, row.gguf)) return result;
  }
  return std::nullopt;
}

const GgufArchitecture& architecture_in_gguf(const Config& metadata) {
  constexpr std::string_view kKey = "general.architecture";
  const std::string name = to_lower(metadata.text(kKey));
  for (const GgufArchitecture& row : kArchitectures) {
    if (row.name == name && (row.sign.empty() || metadata.count(row.key(row.sign), 0) > 0)) {
      return row;
    }
  }
  reject_architecture(metadata, kKey, &GgufArchitecture::name);
}

const GgufArchitecture& architecture_for_gguf(const Config& config) {
  const std::string type = to_lower(config.text("model_type"));
  const auto* found = std::ranges::find(kArchitectures, type, &GgufArchitecture::model_type);
  if (found != std::end(kArchitectures)) return *found;
  reject_architecture(config, "model_type", &GgufArchitecture::model_type);
}

}  // namespace nybble
