#include "lm/gguf_checkpoint.h"

#include <algorithm>
#include <charconv>
#include <set>

#include "io/file_error.h"
#include "io/gguf.h"
#include "lm/gguf_translation.h"
#include "nybble/ops/shape.h"

namespace nybble {
namespace {

// Settings that describe a model without changing its logits.
constexpr std::string_view kRemarks[] = {"vocab_size", "tensor_data_layout", "pooling_type",
                                         "rope.scaling.finetuned",
                                         "rope.scaling.original_context_length"};
// Settings that change nothing when they are 1, or true. Any other changes nothing when it is 0.
constexpr std::string_view kNeutralAtOne[] = {"attention.causal",       "rope.scaling.attn_factor",
                                              "expert_weights_scale",   "expert_weights_norm",
                                              "expert_gating_func",     "expert_group_count",
                                              "expert_group_used_count"};

// Reads the settings of a file's architecture, and knows which it has not read.
class SettingsReader {
 public:
  SettingsReader(const GgufArchitecture& architecture, const Json& metadata,
                 const std::string& source)
      : architecture_(&architecture), metadata_(&metadata), config_(metadata, source) {}

  /// A setting that the file leaves out is null, so that transformers' default does not apply.
  Json translated() {
    Json result = {{"model_type", architecture_->model_type}};
    for (const auto rows : {architecture_->settings, architecture_->more_settings}) {
      for (const SettingNames& row : rows) result[std::string(row.transformers)] = value(row);
    }
    return result;
  }

  void expect_size(std::string_view setting, Index size, std::string_view what) {
    if (config_.size(key(setting), size) != size) {
      config_.reject(key(setting), message(what, ", ", size));
    }
  }

  Json rope_scaling() {
    const double factor =
        config_.number(key("rope.scaling.factor"), config_.number(key("rope.scale_linear"), 1));
    const std::string type = config_.text(key("rope.scaling.type"), "linear");
    if (type != "none" && type != "linear") {
      config_.reject(key("rope.scaling.type"), "none or linear");
    }
    if (type == "none" || factor == 0) return nullptr;
    return {{"rope_type", "linear"}, {"factor", factor}};
  }

  void reject_unread() const {
    const std::string prefix = architecture_->key("");
    for (const auto& [name, value] : metadata_->get_ref<const Json::object_t&>()) {
      // The weights of such a file are rotated, and llama.cpp rotates their inputs to match.
      if (name.starts_with("prism.hadamard.")) config_.reject(name, "weights without a rotation");
      if (!name.starts_with(prefix) || read_.contains(name)) continue;
      const std::string setting = name.substr(prefix.size());
      const int neutral = std::ranges::count(kNeutralAtOne, setting) > 0 ? 1 : 0;
      if (value == neutral || value == (neutral == 1)) continue;
      if (std::ranges::count(kRemarks, setting) == 0) {
        config_.reject(name, "a model without this setting, which nybble cannot honour");
      }
    }
  }

 private:
  const std::string& key(std::string_view setting) {
    return *read_.insert(architecture_->key(setting)).first;
  }

  Json value(const SettingNames& row) {
    const std::string& name = key(row.gguf);
    if (row.is_optional && !config_.has(name)) return nullptr;
    if (row.kind == SettingNames::Kind::kFlag) return config_.flag(name, false);
    if (row.kind == SettingNames::Kind::kNumber) return config_.number(name);
    return row.is_optional && config_.count(name) == 0 ? Json() : Json(config_.size(name));
  }

  const GgufArchitecture* architecture_;
  const Json* metadata_;
  Config config_;
  std::set<std::string> read_;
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

// Adds what llama.cpp takes for granted, or reads off the tensors.
void complete_decoder(Json& config, SettingsReader& settings, UnreadTensors& tensors) {
  const auto size = [&](const char* key) { return config.at(key).get<Index>(); };
  const Index head_size = config.at("head_dim").is_null()
                              ? size("hidden_size") / size("num_attention_heads")
                              : size("head_dim");
  settings.expect_size("attention.value_length", head_size, "the size of a key");
  settings.expect_size("rope.dimension_count", head_size, "the size of a head");
  const Index heads = size("num_attention_heads");
  const bool is_grouped = !config.at("num_key_value_heads").is_null();
  split_fused_qkv(tensors, heads * head_size,
                  (is_grouped ? size("num_key_value_heads") : heads) * head_size);
  config["rope_scaling"] = settings.rope_scaling();
  config["attention_bias"] = tensors.contains("blk.0.attn_q.bias");
  config["mlp_bias"] = tensors.contains("blk.0.ffn_up.bias");
  if (!config.contains("moe_intermediate_size")) return;

  if (config["moe_intermediate_size"].is_null()) {
    config["moe_intermediate_size"] = size("intermediate_size") / size("num_experts_per_tok");
  }
  if (config["norm_topk_prob"].is_null()) config["norm_topk_prob"] = true;
  config["mlp_only_layers"] = layers_with_one_mlp(tensors);
}

UnreadTensors renamed(const std::filesystem::path& path, const GgufArchitecture& architecture,
                      const UnreadTensors& tensors) {
  UnreadTensors result;
  for (const auto& [name, tensor] : tensors) {
    // For rounding activations to NVFP4, which nybble does not do.
    if (name.ends_with(".input_scale")) continue;
    const std::optional<std::string> known = architecture.transformers_name(name);
    if (!known) reject_tensor(path, name, "has no place in a ", architecture.name, " model");
    result.emplace(*known, tensor);
  }
  return result;
}

}  // namespace

Checkpoint open_gguf_checkpoint(const std::filesystem::path& path) {
  const GgufFile file(path, ExpertScales::kListed);
  UnreadTensors tensors = file.tensors();
  const GgufArchitecture& architecture =
      architecture_in_gguf(Config(file.metadata(), path.string()));

  SettingsReader settings(architecture, file.metadata(), path.string());
  Json config = settings.translated();
  if (config.contains("head_dim")) {
    complete_decoder(config, settings, tensors);
  } else {
    settings.expect_size("attention.head_count_kv", config.at("n_head"), "the number of heads");
  }
  settings.reject_unread();

  const auto embedding = tensors.find("token_embd.weight");
  if (embedding == tensors.end() || embedding->second.info.shape.size() != 2) {
    reject_file(path, "the matrix token_embd.weight is missing");
  }
  config["vocab_size"] = embedding->second.info.shape[0];
  config["tie_word_embeddings"] = !tensors.contains("output.weight");
  return {.path = path,
          .config = Config(std::move(config), path.string()),
          .tensors = renamed(path, architecture, tensors),
          .pairing = architecture.pairing,
          .has_conv1d = false,
          .name_in_file = [&architecture](const std::string& name) {
            return architecture.gguf_name(name).value_or(name);
          }};
}

}  // namespace nybble
