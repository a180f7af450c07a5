#include "lm/checkpoint.h"

#include <utility>

#include "core/ascii.h"
#include "core/message.h"
#include "io/gguf.h"
#include "io/safetensors.h"
#include "lm/layouts/layouts.h"

namespace nybble {
namespace {

// A GGUF tensor's name in transformers; itself, if it has none there.
std::string transformers_name(std::string name) {
  constexpr std::pair<std::string_view, std::string_view> kStarts[] = {
      {"token_embd.", "model.embed_tokens."},
      {"output_norm.", "model.norm."},
      {"output.", "lm_head."},
      {"blk.", "model.layers."}};
  constexpr std::pair<std::string_view, std::string_view> kParts[] = {
      {".attn_norm.", ".input_layernorm."},    {".attn_q.", ".self_attn.q_proj."},
      {".attn_k.", ".self_attn.k_proj."},      {".attn_v.", ".self_attn.v_proj."},
      {".attn_output.", ".self_attn.o_proj."}, {".ffn_norm.", ".post_attention_layernorm."},
      {".ffn_gate.", ".mlp.gate_proj."},       {".ffn_up.", ".mlp.up_proj."},
      {".ffn_down.", ".mlp.down_proj."}};
  for (const auto& [from, to] : kStarts) {
    if (name.starts_with(from)) name.replace(0, from.size(), to);
  }
  for (const auto& [from, to] : kParts) {
    if (const std::size_t at = name.find(from); at != std::string::npos)
      name.replace(at, from.size(), to);
  }
  return name;
}

Json rope_parameters(const Config& gguf) {
  Json rope = {{"rope_theta", gguf.number("llama.rope.freq_base", 10000)}};
  const double factor =
      gguf.number("llama.rope.scaling.factor", gguf.number("llama.rope.scale_linear", 1));
  const std::string type = gguf.text("llama.rope.scaling.type", "linear");
  if (type != "none" && type != "linear") gguf.reject("llama.rope.scaling.type", "none or linear");
  if (type == "linear" && factor != 0) rope.update({{"rope_type", "linear"}, {"factor", factor}});
  return rope;
}

Checkpoint open_gguf(const std::filesystem::path& path) {
  const GgufFile file(path);
  const Config gguf(file.metadata(), path.string());
  if (gguf.text("general.architecture") != "llama") gguf.reject("general.architecture", "llama");

  UnreadTensors tensors;
  for (const auto& [name, tensor] : file.tensors())
    tensors.emplace(transformers_name(name), tensor);
  const auto embedding = file.tensors().find("token_embd.weight");
  if (embedding == file.tensors().end() || embedding->second.info.shape.size() != 2) {
    throw FormatError(message(path.string(), ": the matrix token_embd.weight is missing"));
  }

  const Index width = gguf.size("llama.embedding_length");
  const Index heads = gguf.size("llama.attention.head_count");
  const Index head_size = gguf.size("llama.attention.key_length", width / heads);
  if (gguf.size("llama.rope.dimension_count", head_size) != head_size) {
    gguf.reject("llama.rope.dimension_count", message("the head size, ", head_size));
  }
  Json config = {{"model_type", "llama"},
                 {"vocab_size", embedding->second.info.shape[0]},
                 {"hidden_size", width},
                 {"intermediate_size", gguf.size("llama.feed_forward_length")},
                 {"num_hidden_layers", gguf.size("llama.block_count")},
                 {"num_attention_heads", heads},
                 {"num_key_value_heads", gguf.size("llama.attention.head_count_kv", heads)},
                 {"head_dim", head_size},
                 {"max_position_embeddings", gguf.size("llama.context_length")},
                 {"rms_norm_eps", gguf.number("llama.attention.layer_norm_rms_epsilon")},
                 {"rope_parameters", rope_parameters(gguf)},
                 {"attention_bias", file.tensors().contains("blk.0.attn_q.bias")},
                 {"mlp_bias", file.tensors().contains("blk.0.ffn_up.bias")},
                 {"tie_word_embeddings", !file.tensors().contains("output.weight")}};
  return {Config(std::move(config), path.string()), std::move(tensors), RopePairing::kAdjacent};
}

}  // namespace

Checkpoint open_checkpoint(const std::filesystem::path& path) {
  std::error_code ignored;
  if (!std::filesystem::is_directory(path, ignored)) {
    const std::string extension = to_lower(path.extension().string());
    if (extension == ".safetensors" || extension == ".json") {
      throw FormatError(message(path.string(), ": this is only part of a model; name its folder"));
    }
    return open_gguf(path);
  }
  UnreadTensors tensors = open_safetensors_folder(path).tensors;
  const std::filesystem::path config_path = path / "config.json";
  Config config(read_json_object(config_path), config_path.string());
  std::vector<std::string> notices = join_quantized_weights(path, tensors);
  return {
      .config = std::move(config), .tensors = std::move(tensors), .notices = std::move(notices)};
}

}  // namespace nybble
