// The decoder of Llama and of the families that descend from it.

#include <variant>

#include "core/message.h"
#include "lm/models/decoder_gguf.h"
#include "lm/models/decoder_settings.h"
#include "lm/models/heads.h"
#include "lm/models/rope_settings.h"
#include "nybble/nybble.h"

namespace nybble {
namespace {

struct Mlp {
  Mlp() = default;
  Mlp(Weights& weights, const std::string& prefix, const DecoderSettings& s)
      : gate_up(weights.group(
            {weights.projection(prefix + "gate_proj", s.mlp_width, s.width, s.mlp_bias),
             weights.projection(prefix + "up_proj", s.mlp_width, s.width, s.mlp_bias)})),
        down(weights.group(
            {weights.projection(prefix + "down_proj", s.width, s.mlp_width, s.mlp_bias)})) {}

  Tensor operator()(const Pass& pass, const Tensor& x) const {
    const std::vector<Tensor> both = pass.project(gate_up, x);
    return pass.project(down, swiglu(both[0], both[1]))[0];
  }

  Projections gate_up;
  Projections down;
};

struct Layer {
  Layer(Weights& weights, Index index, const DecoderSettings& s) : window(s.window(index)) {
    const std::string prefix = message("model.layers.", index, ".");
    const std::string attention = prefix + "self_attn.";
    const auto into_heads = [&](const char* name, Index heads) {
      return weights.projection(attention + name, heads * s.head_size, s.width, s.qkv_bias);
    };
    attention_norm = weights.floats(prefix + "input_layernorm.weight", {s.width});
    qkv = weights.group({into_heads("q_proj", s.heads), into_heads("k_proj", s.key_heads),
                         into_heads("v_proj", s.key_heads)});
    if (s.normalizes_heads) {
      query_norm = weights.floats(attention + "q_norm.weight", {s.head_size});
      key_norm = weights.floats(attention + "k_norm.weight", {s.head_size});
    }
    attention_out = weights.group(
        {weights.projection(attention + "o_proj", s.width, s.heads * s.head_size, s.output_bias)});
    weights.skip(attention + "rotary_emb.inv_freq");

    mlp_norm = weights.floats(prefix + "post_attention_layernorm.weight", {s.width});
    if (const std::optional<MixtureSettings> mixture = s.mixture(index)) {
      mlp.emplace<Mixture>(weights, prefix, s.width, *mixture);
    } else {
      mlp.emplace<Mlp>(weights, prefix + "mlp.", s);
    }
  }

  std::optional<Index> window;
  Tensor attention_norm;
  Projections qkv;
  std::optional<Tensor> query_norm;
  std::optional<Tensor> key_norm;
  Projections attention_out;
  Tensor mlp_norm;
  std::variant<Mlp, Mixture> mlp;
};

class Decoder final : public Network {
 public:
  Decoder(const DecoderSettings& settings, RopePairing pairing, Weights& weights)
      : Network(settings.sizes),
        head_size_(settings.head_size),
        eps_(settings.eps),
        pairing_(pairing) {
    // A scaling that is not known is refused before any weight is read.
    configured_frequencies(settings.config, 2);
    vocabulary_ =
        weights.vocabulary("model.embed_tokens.weight", {sizes().vocabulary, settings.width},
                           settings.config.flag("tie_word_embeddings", false));
    norm_ = weights.floats("model.norm.weight", {settings.width});
    for (Index i = 0; i < sizes().layers; ++i) {
      const Projections& qkv = layers_.emplace_back(weights, i, settings).qkv;
      if (pairing != RopePairing::kAdjacent) continue;
      for (const int part : {0, 1}) weights.note_interleaved(qkv.names[part], head_size_);
    }

    // By now the weights have borne out the size of a head.
    frequencies_ = configured_frequencies(settings.config, head_size_);
    if (const std::string name(kRopeDivisors); weights.has(name)) {
      const auto divisors = weights.floats(name, {head_size_ / 2}).to_vector<double>();
      for (std::size_t i = 0; i < divisors.size(); ++i) frequencies_[i] /= divisors[i];
    }
  }

  Tensor embed(const Pass& pass, const Tensor& ids) const override {
    return pass.look_up(vocabulary_, ids);
  }

  Tensor layer(const Pass& pass, Index index, const Tensor& input, Index kept) const override {
    const Layer& layer = layers_[index];
    const auto rotate = [&](const Tensor& x, const std::optional<Tensor>& norm) {
      const Tensor heads = split_heads(x, head_size_);
      return rope(norm ? rms_norm(heads, norm, eps_) : heads, *pass.angles, pairing_);
    };
    const auto qkv = pass.project(layer.qkv, rms_norm(input, layer.attention_norm, eps_));
    const Tensor mixed =
        pass.attend(index, last_positions(rotate(qkv[0], layer.query_norm), kept),
                    rotate(qkv[1], layer.key_norm), split_heads(qkv[2], head_size_), layer.window);
    const Tensor x = last_positions(input, kept) + pass.project(layer.attention_out, mixed)[0];

    const Tensor normed = rms_norm(x, layer.mlp_norm, eps_);
    return x + std::visit([&](const auto& mlp) { return mlp(pass, normed); }, layer.mlp);
  }

  Tensor normalize(const Tensor& x) const override { return rms_norm(x, norm_, eps_); }
  const Projections& output() const override { return vocabulary_.output; }

 private:
  std::vector<double> frequencies() const override { return frequencies_; }

  Index head_size_;
  double eps_;
  RopePairing pairing_;
  Weights::Vocabulary vocabulary_;
  Tensor norm_;
  std::vector<Layer> layers_;
  std::vector<double> frequencies_;
};

std::unique_ptr<Network> load_decoder(const Architecture& architecture,
                                      const Checkpoint& checkpoint, Weights& weights) {
  return std::make_unique<Decoder>(DecoderSettings(architecture, checkpoint.config),
                                   checkpoint.pairing, weights);
}

}  // namespace

extern const NetworkKind kDecoderNetwork{load_decoder, &kDecoderInGguf};

}  // namespace nybble
