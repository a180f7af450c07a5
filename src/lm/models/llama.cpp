#include "core/message.h"
#include "lm/models/heads.h"
#include "lm/models/rope_settings.h"
#include "lm/network.h"
#include "nybble/nybble.h"

namespace nybble {
namespace {

struct Settings {
  explicit Settings(const Config& config)
      : width(config.size("hidden_size")),
        mlp_width(config.size("intermediate_size")),
        heads(config.size("num_attention_heads")),
        key_heads(config.size("num_key_value_heads", heads)),
        head_size(config.size("head_dim", width / heads)),
        eps(config.number("rms_norm_eps", 1e-6)),
        attention_bias(config.flag("attention_bias", false)),
        mlp_bias(config.flag("mlp_bias", false)) {
    if (config.text("hidden_act", "silu") != "silu") config.reject("hidden_act", "silu");
    if (heads % key_heads != 0)
      config.reject("num_key_value_heads", "a divisor of num_attention_heads");
    if (head_size == 0 || head_size % 2 != 0) config.reject("head_dim", "a positive even number");
  }

  Index width;
  Index mlp_width;
  Index heads;
  Index key_heads;
  Index head_size;
  double eps;
  bool attention_bias;
  bool mlp_bias;
};

struct Layer {
  Layer(Weights& weights, const std::string& prefix, const Settings& s) {
    const auto attention = [&](const char* name, Index outputs, Index inputs) {
      return weights.projection(prefix + "self_attn." + name, outputs, inputs, s.attention_bias);
    };
    const auto mlp = [&](const char* name, Index outputs, Index inputs) {
      return weights.projection(prefix + "mlp." + name, outputs, inputs, s.mlp_bias);
    };
    attention_norm = weights.floats(prefix + "input_layernorm.weight", {s.width});
    qkv = weights.group({attention("q_proj", s.heads * s.head_size, s.width),
                         attention("k_proj", s.key_heads * s.head_size, s.width),
                         attention("v_proj", s.key_heads * s.head_size, s.width)});
    attention_out = weights.group({attention("o_proj", s.width, s.heads * s.head_size)});
    mlp_norm = weights.floats(prefix + "post_attention_layernorm.weight", {s.width});
    gate_up = weights.group(
        {mlp("gate_proj", s.mlp_width, s.width), mlp("up_proj", s.mlp_width, s.width)});
    down = weights.group({mlp("down_proj", s.width, s.mlp_width)});
    weights.skip(prefix + "self_attn.rotary_emb.inv_freq");
  }

  Tensor attention_norm;
  Projections qkv;
  Projections attention_out;
  Tensor mlp_norm;
  Projections gate_up;
  Projections down;
};

class Llama final : public Network {
 public:
  Llama(const Checkpoint& checkpoint, Weights& weights)
      : Network({.layers = checkpoint.config.size("num_hidden_layers"),
                 .context = checkpoint.config.size("max_position_embeddings", 2048),
                 .vocabulary = checkpoint.config.size("vocab_size")}),
        settings_(checkpoint.config),
        pairing_(checkpoint.pairing),
        vocabulary_(weights.vocabulary("model.embed_tokens.weight",
                                       {sizes().vocabulary, settings_.width},
                                       checkpoint.config.flag("tie_word_embeddings", false))),
        norm_(weights.floats("model.norm.weight", {settings_.width})) {
    for (Index i = 0; i < sizes().layers; ++i) {
      layers_.emplace_back(weights, message("model.layers.", i, "."), settings_);
    }
    frequencies_ = configured_frequencies(checkpoint.config, settings_.head_size);
    if (const std::string name(kRopeDivisors); weights.has(name)) {
      const auto divisors = weights.take(name, {settings_.head_size / 2}).to_vector<double>();
      for (std::size_t i = 0; i < divisors.size(); ++i) frequencies_[i] /= divisors[i];
    }
  }

  Tensor embed(const Pass& /*pass*/, const Tensor& ids) const override {
    return embedding(vocabulary_.embedding, ids, DType::kFloat32);
  }

  Tensor layer(const Pass& pass, Index index, const Tensor& input, Index kept) const override {
    const Layer& layer = layers_[index];
    const auto heads = [this](const Tensor& x) { return split_heads(x, settings_.head_size); };
    const auto rotate = [&](const Tensor& x) { return rope(heads(x), *pass.angles, pairing_); };

    const auto qkv = pass.project(layer.qkv, rms_norm(input, layer.attention_norm, settings_.eps));
    const Tensor mixed =
        pass.attend(index, last_positions(rotate(qkv[0]), kept), rotate(qkv[1]), heads(qkv[2]));
    const Tensor x = last_positions(input, kept) + pass.project(layer.attention_out, mixed)[0];

    const auto gate_up = pass.project(layer.gate_up, rms_norm(x, layer.mlp_norm, settings_.eps));
    return x + pass.project(layer.down, swiglu(gate_up[0], gate_up[1]))[0];
  }

  Tensor head(const Pass& pass, const Tensor& x) const override {
    return pass.project(vocabulary_.output, rms_norm(x, norm_, settings_.eps))[0];
  }

 private:
  std::vector<double> frequencies() const override { return frequencies_; }

  Settings settings_;
  RopePairing pairing_;
  Weights::Vocabulary vocabulary_;
  Tensor norm_;
  std::vector<Layer> layers_;
  std::vector<double> frequencies_;
};

}  // namespace

std::unique_ptr<Network> load_llama(const Checkpoint& checkpoint, Weights& weights) {
  return std::make_unique<Llama>(checkpoint, weights);
}

}  // namespace nybble
