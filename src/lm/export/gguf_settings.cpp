#include "lm/export/gguf_settings.h"

#include <algorithm>
#include <cmath>

#include "core/message.h"
#include "io/json_file.h"
#include "lm/models/decoder_settings.h"
#include "lm/models/rope_settings.h"
#include "nybble/ops/layers.h"

namespace nybble {
namespace {

[[noreturn]] void reject(const Config& config, std::string_view key, std::string_view expected) {
  config.reject(key, message(expected, ", since llama.cpp has nothing else here. A folder can ",
                             "hold this model"));
}

// `values` has transformers' names.
void add_settings(GgufSettings& settings, const Json& values) {
  const GgufArchitecture& architecture = *settings.architecture;
  for (const auto rows : {architecture.settings, architecture.more_settings}) {
    for (const SettingNames& row : rows) {
      const auto value = values.find(row.transformers);
      if (value == values.end()) continue;
      const std::string key = architecture.key(row.gguf);
      if (row.kind == SettingNames::Kind::kNumber) {
        settings.metadata.emplace_back(key, value->get<float>());
      } else {
        settings.metadata.emplace_back(key, value->get<std::uint32_t>());
      }
    }
  }
}

Json gpt2_values(const Config& config) {
  if (config.text("activation_function", "") == "gelu") {
    reject(config, "activation_function", "gelu_new");
  }
  Json values = {{"n_inner", config.size("n_inner", 4 * config.size("n_embd"))},
                 {"layer_norm_epsilon", config.number("layer_norm_epsilon")}};
  for (const char* key : {"n_layer", "n_positions", "n_embd", "n_head"}) {
    values[key] = config.size(key);
  }
  return values;
}

void add_window(GgufSettings& settings, const DecoderSettings& decoder, Json& values) {
  const auto window = [&](Index layer) {
    return std::min(decoder.window(layer).value_or(decoder.sizes.context), decoder.sizes.context);
  };
  for (Index layer = 0; layer < decoder.sizes.layers; ++layer) {
    const bool has_key = settings.architecture->name == "llama";
    if (window(layer) != (has_key ? window(0) : decoder.sizes.context)) {
      reject(decoder.config, "sliding_window", has_key ? "one for all layers" : "none");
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
    if (config.size("decoder_sparse_step", 1) != 1) reject(config, "decoder_sparse_step", "1");
    reject(config, "mlp_only_layers", "experts in every layer");
  }
  if (!mixture->normalizes) reject(decoder.config, "norm_topk_prob", "true");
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

  const GgufArchitecture& architecture = *settings.architecture;
  if (std::ranges::count(divisors, divisors[0]) < std::ssize(divisors)) {
    const char* key = config.has("rope_scaling") ? "rope_scaling" : "rope_parameters";
    if (architecture.name != "llama") reject(config, key, "linear scaling or none");
    settings.rope_divisors = tensor(divisors);
  } else if (divisors[0] != 1) {
    settings.metadata.emplace_back(architecture.key("rope.scaling.type"), std::string("linear"));
    settings.metadata.emplace_back(architecture.key("rope.scaling.factor"), divisors[0]);
  }
}

void add_decoder(GgufSettings& settings, const DecoderSettings& decoder) {
  const GgufArchitecture& architecture = *settings.architecture;
  if (decoder.output_bias && architecture.name != "llama") {
    reject(decoder.config, "attention_bias", "false");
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
  if (std::ranges::count(architecture.more_settings, "num_experts", &SettingNames::transformers) >
      0) {
    add_mixture(decoder, values);
  }
  add_settings(settings, values);
  for (const char* key : {"attention.value_length", "rope.dimension_count"}) {
    settings.metadata.emplace_back(architecture.key(key),
                                   static_cast<std::uint32_t>(decoder.head_size));
  }
  add_rope_scaling(settings, decoder);
}

}  // namespace

GgufSettings::GgufSettings(const Outline& model)
    : architecture(&architecture_for_gguf(model.checkpoint.config)) {
  const Config& config = model.checkpoint.config;
  const Architecture& family = find_architecture(config);
  metadata.emplace_back("general.architecture", architecture->name);
  if (family.loader == load_gpt2) {
    add_settings(*this, gpt2_values(config.with_defaults(family.defaults)));
    return;
  }
  const DecoderSettings decoder(family, config);
  add_decoder(*this, decoder);
  if (model.checkpoint.pairing != architecture->pairing) interleaved_head = decoder.head_size;
}

std::optional<std::uint32_t> gguf_file_type(std::string_view label) {
  constexpr std::pair<std::string_view, std::uint32_t> kFileTypes[] = {
      {"f32", 0},     {"f16", 1},     {"q4_0", 2},    {"q4_1", 3},    {"q8_0", 7},
      {"q5_0", 8},    {"q5_1", 9},    {"q2_k", 10},   {"q3_k_s", 11}, {"q3_k", 11},
      {"q3_k_m", 12}, {"q3_k_l", 13}, {"q4_k_s", 14}, {"q4_k", 14},   {"q4_k_m", 15},
      {"q5_k_s", 16}, {"q5_k", 16},   {"q5_k_m", 17}, {"q6_k", 18},   {"iq4_nl", 25},
      {"iq4_xs", 30}, {"bf16", 32},   {"mxfp4", 38},  {"nvfp4", 39},  {"nvfp4_2d", 39}};
  for (const auto& [name, number] : kFileTypes) {
    if (name == label) return number;
  }
  return std::nullopt;
}

}  // namespace nybble
