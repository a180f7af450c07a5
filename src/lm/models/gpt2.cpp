#include "core/message.h"
#include "lm/models/heads.h"
#include "lm/network.h"
#include "nybble/nybble.h"

namespace nybble {
namespace {

struct Settings {
  explicit Settings(const Config& config)
      : width(config.size("n_embd", 768)),
        mlp_width(config.size("n_inner", 4 * width)),
        heads(config.size("n_head", 12)),
        eps(config.number("layer_norm_epsilon", 1e-5)) {
    const std::string activation = config.text("activation_function", "gelu_new");
    if (activation == "gelu") {
      form = GeluForm::kExact;
    } else if (activation != "gelu_new" && activation != "gelu_pytorch_tanh") {
      config.reject("activation_function", "gelu, gelu_new or gelu_pytorch_tanh");
    }
    if (width % heads != 0) config.reject("n_head", "a divisor of n_embd");
    if (!config.flag("scale_attn_weights", true)) config.reject("scale_attn_weights", "true");
    if (config.flag("scale_attn_by_inverse_layer_idx", false))
      config.reject("scale_attn_by_inverse_layer_idx", "false");
  }

  Index width;
  Index mlp_width;
  Index heads;
  double eps;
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

// GPT-2 stores a matrix as [inputs, outputs], and Q, K and V side by side as one of three `parts`.
Projections load_transposed(Weights& weights, const std::string& name, Index inputs, Index outputs,
                            Index parts = 1) {
  const Tensor matrix = transpose(weights.take(name + ".weight", {inputs, parts * outputs}));
  const Tensor bias = weights.floats(name + ".bias", {parts * outputs});
  std::vector<Projection> projections;
  for (Index first = 0; first < parts * outputs; first += outputs) {
    projections.push_back(
        {weights.prepare(name + ".weight", slice(matrix, 0, first, first + outputs)),
         slice(bias, 0, first, first + outputs)});
  }
  return weights.group(std::move(projections));
}

struct Layer {
  Layer(Weights& weights, const std::string& prefix, const Settings& s)
      : attention_norm(weights, prefix + "ln_1", s),
        qkv(load_transposed(weights, prefix + "attn.c_attn", s.width, s.width, 3)),
        attention_out(load_transposed(weights, prefix + "attn.c_proj", s.width, s.width)),
        mlp_norm(weights, prefix + "ln_2", s),
        up(load_transposed(weights, prefix + "mlp.c_fc", s.width, s.mlp_width)),
        down(load_transposed(weights, prefix + "mlp.c_proj", s.mlp_width, s.width)) {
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
  Gpt2(const Config& config, Weights& weights, const std::string& prefix)
      : Network({.layers = config.size("n_layer", 12),
                 .context = config.size("n_positions", 1024),
                 .vocabulary = config.size("vocab_size", 50257)}),
        settings_(config),
        vocabulary_(weights.vocabulary(prefix + "wte.weight", {sizes().vocabulary, settings_.width},
                                       config.flag("tie_word_embeddings", true))),
        positions_(weights.floats(prefix + "wpe.weight", {sizes().context, settings_.width})),
        norm_(weights, prefix + "ln_f", settings_) {
    for (Index i = 0; i < sizes().layers; ++i) {
      layers_.emplace_back(weights, message(prefix, "h.", i, "."), settings_);
    }
  }

  Tensor forward(const Pass& pass) const override {
    const auto heads = [this](const Tensor& x) {
      return split_heads(x, settings_.width / settings_.heads);
    };

    Tensor x = embedding(vocabulary_.embedding, pass.ids, DType::kFloat32) +
               embedding(positions_, pass.positions);
    for (std::size_t i = 0; i < layers_.size(); ++i) {
      const Layer& layer = layers_[i];
      const auto qkv = layer.qkv(layer.attention_norm(x));
      pass.caches[i].append(heads(qkv[1]), heads(qkv[2]));

      const Index kept = i + 1 == layers_.size() ? pass.wanted : x.shape(1);
      const Tensor q = last_positions(heads(qkv[0]), kept);
      const Tensor mixed = merge_heads(attention(q, pass.caches[i], {.causal = true}));
      x = last_positions(x, kept) + layer.attention_out(mixed)[0];
      x = x + layer.down(gelu(layer.up(layer.mlp_norm(x))[0], settings_.form))[0];
    }
    return vocabulary_.output(norm_(x))[0];
  }

 private:
  Settings settings_;
  Weights::Vocabulary vocabulary_;
  Tensor positions_;
  Norm norm_;
  std::vector<Layer> layers_;
};

}  // namespace

std::unique_ptr<Network> load_gpt2(const Checkpoint& checkpoint, Weights& weights) {
  const char* prefix = weights.has("transformer.wpe.weight") ? "transformer." : "";
  return std::make_unique<Gpt2>(checkpoint.config, weights, prefix);
}

}  // namespace nybble
