#include "lm/gguf_settings.h"

#include <algorithm>

#include "core/message.h"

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

}  // namespace

Json GgufSettingsReader::translated() {
  Json result = {{"model_type", architecture_->model_type}};
  for (const SettingNames& row : architecture_->gguf_settings()) {
    result[std::string(row.transformers)] = value_of(row);
  }
  return result;
}

void GgufSettingsReader::expect_size(std::string_view setting, Index size, std::string_view what) {
  if (config_.size(key(setting), size) != size) {
    config_.reject(key(setting), message(what, ", ", size));
  }
}

Json GgufSettingsReader::rope_scaling() {
  const double factor =
      config_.number(key("rope.scaling.factor"), config_.number(key("rope.scale_linear"), 1));
  const std::string type = config_.text(key("rope.scaling.type"), "linear");
  if (type != "none" && type != "linear") {
    config_.reject(key("rope.scaling.type"), "none or linear");
  }
  if (type == "none" || factor == 0) return nullptr;
  return {{"rope_type", "linear"}, {"factor", factor}};
}

void GgufSettingsReader::reject_unread() const {
  const std::string prefix = architecture_->gguf.key("");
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

const std::string& GgufSettingsReader::key(std::string_view setting) {
  return *read_.insert(architecture_->gguf.key(setting)).first;
}

Json GgufSettingsReader::value_of(const SettingNames& row) {
  const std::string& name = key(row.gguf);
  if (row.is_optional && !config_.has(name)) return nullptr;
  if (row.kind == SettingKind::kFlag) return config_.flag(name, false);
  if (row.kind == SettingKind::kNumber) return config_.number(name);
  return row.is_optional && config_.count(name) == 0 ? Json() : Json(config_.size(name));
}

GgufSettings::GgufSettings(const Checkpoint& checkpoint)
    : architecture(&find_architecture(checkpoint.config)) {
  if (architecture->gguf.name.empty()) {
    reject_for_gguf(checkpoint.config, "model_type", "another architecture");
  }
  metadata.emplace_back("general.architecture", architecture->gguf.name);
  architecture->kind->gguf->describe(checkpoint, *this);
}

void GgufSettings::add(const Json& values) {
  for (const SettingNames& row : architecture->gguf_settings()) {
    const auto value = values.find(row.transformers);
    if (value == values.end()) continue;
    const std::string key = architecture->gguf.key(row.gguf);
    if (row.kind == SettingKind::kNumber) {
      metadata.emplace_back(key, value->get<float>());
    } else {
      metadata.emplace_back(key, value->get<std::uint32_t>());
    }
  }
}

void reject_for_gguf(const Config& config, std::string_view key, std::string_view expected) {
  config.reject(key, message(expected, ", since llama.cpp has nothing else here. A folder can ",
                             "hold this model"));
}

}  // namespace nybble
