#include "lm/tiny_model.h"

#include <cmath>

#include "support/data.h"

namespace nybble::testing {
namespace {

class TensorMaker {
 public:
  explicit TensorMaker(TensorMap& tensors) : tensors_(&tensors) {}

  void matrix(const std::string& name, Index rows, Index columns) {
    const double limit = 2 / std::sqrt(columns);
    tensors_->emplace(name + ".weight", random_.uniform({rows, columns}, -limit, limit));
  }
  void gain(const std::string& name, Index size) {
    tensors_->emplace(name + ".weight", random_.uniform({size}, 0.5, 1.5));
  }
  void bias(const std::string& name, Index size) {
    tensors_->emplace(name + ".bias", random_.uniform({size}, -0.2, 0.2));
  }

 private:
  TensorMap* tensors_;
  RandomData random_;
};

std::string safetensors(const TensorMap& tensors, Index misalignment) {
  Json header = Json::object();
  std::string data;
  for (const auto& [name, x] : tensors) {
    const std::size_t begin = data.size();
    const Tensor on_host = x.to("cpu");
    data.append(static_cast<const char*>(on_host.data()), x.nbytes());
    header[name] = {{"dtype", x.dtype() == DType::kBFloat16 ? "BF16" : "F32"},
                    {"shape", std::vector<Index>(x.shape().begin(), x.shape().end())},
                    {"data_offsets", {begin, data.size()}}};
  }
  std::string text = header.dump();
  text.resize(round_up(std::ssize(text), 8) + misalignment, ' ');
  const std::uint64_t length = text.size();
  return std::string(reinterpret_cast<const char*>(&length), sizeof length) + text + data;
}

}  // namespace

TinyModel TinyModel::llama(std::string_view patch) {
  TinyModel model{{{"model_type", "llama"},
                   {"vocab_size", kVocabulary},
                   {"max_position_embeddings", kContext},
                   {"hidden_size", 64},
                   {"intermediate_size", 96},
                   {"num_hidden_layers", 2},
                   {"num_attention_heads", 4},
                   {"num_key_value_heads", 2},
                   {"rms_norm_eps", 1e-3},
                   {"rope_theta", 500}}};
  model.config.merge_patch(Json::parse(patch));
  const Index head = model.config.value("head_dim", 16);
  const Index hidden = model.config.at("intermediate_size");
  const struct {
    const char* name;
    Index rows, columns;
    const char* bias_key;
  } kMatrices[] = {{"self_attn.q_proj", 4 * head, 64, "attention_bias"},
                   {"self_attn.k_proj", 2 * head, 64, "attention_bias"},
                   {"self_attn.v_proj", 2 * head, 64, "attention_bias"},
                   {"self_attn.o_proj", 64, 4 * head, "attention_bias"},
                   {"mlp.gate_proj", hidden, 64, "mlp_bias"},
                   {"mlp.up_proj", hidden, 64, "mlp_bias"},
                   {"mlp.down_proj", 64, hidden, "mlp_bias"}};

  TensorMaker make(model.tensors);
  make.matrix("model.embed_tokens", kVocabulary, 64);
  make.matrix("lm_head", kVocabulary, 64);
  make.gain("model.norm", 64);
  for (const std::string layer : {"model.layers.0.", "model.layers.1."}) {
    make.gain(layer + "input_layernorm", 64);
    make.gain(layer + "post_attention_layernorm", 64);
    for (const auto& matrix : kMatrices) {
      make.matrix(layer + matrix.name, matrix.rows, matrix.columns);
      if (model.config.value(matrix.bias_key, false)) make.bias(layer + matrix.name, matrix.rows);
    }
  }
  return model;
}

TinyModel TinyModel::gpt2() {
  TinyModel model{{{"model_type", "gpt2"},
                   {"vocab_size", kVocabulary},
                   {"n_positions", kContext},
                   {"n_embd", 32},
                   {"n_layer", 2},
                   {"n_head", 2}}};
  TensorMaker make(model.tensors);
  const auto norm = [&](const std::string& name) {
    make.gain(name, 32);
    make.bias(name, 32);
  };
  const auto dense = [&](const std::string& name, Index inputs, Index outputs) {
    make.matrix(name, inputs, outputs);
    make.bias(name, outputs);
  };
  make.matrix("wte", kVocabulary, 32);
  make.matrix("wpe", kContext, 32);
  norm("ln_f");
  for (const std::string layer : {"h.0.", "h.1."}) {
    norm(layer + "ln_1");
    norm(layer + "ln_2");
    dense(layer + "attn.c_attn", 32, 96);
    dense(layer + "attn.c_proj", 32, 32);
    dense(layer + "mlp.c_fc", 32, 128);
    dense(layer + "mlp.c_proj", 128, 32);
  }
  return model;
}

void TinyModel::write(const TempFolder& folder, Index misalignment) const {
  static const std::string kTokenizer =
      read_json_object(data_path("text/tokenizers.json")).at("base").dump();
  folder.write("tokenizer.json", kTokenizer);
  folder.write("config.json", config.dump());
  folder.write("model.safetensors", safetensors(tensors, misalignment));
}

Model TinyModel::load(const ModelOptions& options) const {
  const TempFolder folder;
  write(folder);
  return Model::load(folder.path().string(), options);
}

std::vector<Token> random_tokens(Index count, std::uint64_t seed) {
  return RandomData(seed).integers({count}, 0, TinyModel::kVocabulary - 1).to_vector<Token>();
}

}  // namespace nybble::testing
