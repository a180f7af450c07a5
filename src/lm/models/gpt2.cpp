#include "core/message.h"
#include "lm/gguf_settings.h"
#include "lm/models/architectures.h"
#include "lm/models/heads.h"
#include "nybble/nybble.h"

namespace nybble {
namespace {

struct Settings {
  Settings(const Config& config, bool has_conv1d)
      : width(config.size("n_embd")),
        mlp_width(config.size("n_inner", 4 * width)),
        heads(config.size("n_head")),
        eps(config.number("layer_norm_epsilon")),
        is_transposed(has_conv1d) {
    const std::string activation = config.text("activation_function", "gelu_new");
    if (activation == "gelu") {
      form = GeluForm::kExact;
    } else if (activation != "gelu_new" && activation != "gelu_pytorch_tanh") {
      config.reject("activation_function", "gelu, gelu_new or gelu_pytorch_tanh");
    }
    if (!config.flag("is_causal", true)) config.reject("is_causal", "true");
    if (width % heads != 0) config.reject("n_head", "a divisor of n_embd");
    if (!config.flag("scale_attn_weights", true)) config.reject("scale_attn_weights", "true");
    if (config.flag("scale_attn_by_inverse_layer_idx", false))
      config.reject("scale_attn_by_inverse_layer_idx", "false");
  }

  Index width;
  Index mlp_width;
  Index heads;
  double eps;
  bool is_transposed;  // Matrices are stored as [inputs, outputs].
  GeluForm form = GeluForm::kTanh;
};

struct Norm {
  Norm(Weights& weights, const std::string& name, const Settings& s)
      : weight(weights.floats(name + ".weight", {s.width})),
        bias(weights.floats(name + ".bias", {s.width})),
        eps(s.eps) {}

  Tensor operator()(const Tensor& x) const { return layer_norm(x, weight, bias, eps); }

  Tensor weight;
  Tensor bias;
  double eps;
};

Projections load_dense(Weights& weights, const std::string& name, const Settings& s, Index inputs,
                       Index outputs) {
  return weights.group(
      {weights.projection(name, outputs, inputs, /*has_bias=*/true, s.is_transposed)});
}

struct Layer {
  Layer(Weights& weights, const std::string& prefix, const Settings& s)
      : attention_norm(weights, prefix + "ln_1", s),
        qkv(load_dense(weights, prefix + "attn.c_attn", s, s.width, 3 * s.width)),
        attention_out(load_dense(weights, prefix + "attn.c_proj", s, s.width, s.width)),
        mlp_norm(weights, prefix + "ln_2", s),
        up(load_dense(weights, prefix + "mlp.c_fc", s, s.width, s.mlp_width)),
        down(load_dense(weights, prefix + "mlp.c_proj", s, s.mlp_width, s.width)) {
    // Old checkpoints store the causal mask.
    weights.skip(prefix + "attn.bias");
    weights.skip(prefix + "attn.masked_bias");
  }

  Norm attention_norm;
  Projections qkv;
  Projections attention_out;
  Norm mlp_norm;
  Projections up;
  Projections down;
};

class Gpt2 final : public Network {
 public:
  Gpt2(const Config& config, bool is_transposed, Weights& weights, const std::string& prefix)
      : Network({.layers = config.size("n_layer"),
                 .context = config.size("n_positions"),
                 .vocabulary = config.size("vocab_size")}),
        settings_(config, is_transposed),
        vocabulary_(weights.vocabulary(prefix + "wte.weight", {sizes().vocabulary, settings_.width},
                                       config.flag("tie_word_embeddings", true))),
        positions_(weights.floats(prefix + "wpe.weight", {sizes().context, settings_.width})),
        norm_(weights, prefix + "ln_f", settings_) {
    // A few of the last states are far larger than the rest, which rounding would drown.
    vocabulary_.output.activations = weights.exact_activations();
    for (Index i = 0; i < sizes().layers; ++i) {
      layers_.emplace_back(weights, message(prefix, "h.", i, "."), settings_);
    }
  }

  Tensor embed(const Pass& pass, const Tensor& ids) const override {
    return pass.look_up(vocabulary_, ids) + embedding(positions_, pass.positions);
  }

  Tensor layer(const Pass& pass, Index index, const Tensor& input, Index kept) const override {
    const Layer& layer = layers_[index];
    const Index width = settings_.width;
    const Tensor qkv = pass.project(layer.qkv, layer.attention_norm(input))[0];
    const auto heads = [&](Index part) {
      return split_heads(slice(qkv, 2, part * width, (part + 1) * width), width / settings_.heads);
    };
    const Tensor mixed = pass.attend(index, last_positions(heads(0), kept), heads(1), heads(2));
    const Tensor x = last_positions(input, kept) + pass.project(layer.attention_out, mixed)[0];

    const Tensor up = pass.project(layer.up, layer.mlp_norm(x))[0];
    return x + pass.project(layer.down, gelu(up, settings_.form))[0];
  }

  Tensor normalize(const Tensor& x) const override { return norm_(x); }
  const Projections& output() const override { return vocabulary_.output; }
  bool has_conv1d() const override { return true; }

 private:
  Settings settings_;
  Weights::Vocabulary vocabulary_;
  Tensor positions_;
  Norm norm_;
  std::vector<Layer> layers_;
};

std::unique_ptr<Network> load_gpt2(const Architecture& architecture, const Checkpoint& checkpoint,
                                   Weights& weights) {
  const char* prefix = weights.has("transformer.wpe.weight") ? "transformer." : "";
  return std::make_unique<Gpt2>(checkpoint.config.with_defaults(architecture.defaults),
                                checkpoint.has_conv1d, weights, prefix);
}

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

constexpr SettingNames kGpt2Settings[] = {
    {"block_count", "n_layer"},
    {"context_length", "n_positions"},
    {"embedding_length", "n_embd"},
    {"feed_forward_length", "n_inner"},
    {"attention.head_count", "n_head"},
    {"attention.layer_norm_epsilon", "layer_norm_epsilon", SettingKind::kNumber},
};

void complete_gpt2(Json& config, GgufSettingsReader& reader, UnreadTensors& /*tensors*/) {
  reader.expect_size("attention.head_count_kv", config.at("n_head"), "the number of heads");
}

void describe_gpt2(const Checkpoint& checkpoint, GgufSettings& settings) {
  const Config config = checkpoint.config.with_defaults(settings.architecture->defaults);
  if (config.text("activation_function", "") == "gelu") {
    reject_for_gguf(config, "activation_function", "gelu_new");
  }
  Json values = {{"n_inner", config.size("n_inner", 4 * config.size("n_embd"))},
                 {"layer_norm_epsilon", config.number("layer_norm_epsilon")}};
  for (const char* key : {"n_layer", "n_positions", "n_embd", "n_head"}) {
    values[key] = config.size(key);
  }
  settings.add(values);
}

constexpr GgufDialect kGpt2InGguf{kGpt2Tensors, kGpt2Settings, complete_gpt2, describe_gpt2};

}  // namespace

extern const NetworkKind kGpt2Network{load_gpt2, &kGpt2InGguf};

}  // namespace nybble
