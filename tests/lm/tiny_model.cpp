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
  const Json& config = model.config;
  const std::string type = config.at("model_type");
  const Index head = config.value("head_dim", 16);
  const Index hidden = config.at("intermediate_size");
  const Index experts = config.value("num_experts", 0);

  TensorMaker make(model.tensors);
  const auto dense = [&](const std::string& name, Index rows, Index columns, bool has_bias) {
    make.matrix(name, rows, columns);
    if (has_bias) make.bias(name, rows);
  };
  const auto mlp = [&](const std::string& prefix, Index width) {
    const bool has_bias = config.value("mlp_bias", false);
    dense(prefix + (type == "mixtral" ? "w1" : "gate_proj"), width, 64, has_bias);
    dense(prefix + (type == "mixtral" ? "w3" : "up_proj"), width, 64, has_bias);
    dense(prefix + (type == "mixtral" ? "w2" : "down_proj"), 64, width, has_bias);
  };
  make.matrix("model.embed_tokens", kVocabulary, 64);
  make.matrix("lm_head", kVocabulary, 64);
  make.gain("model.norm", 64);
  for (const Index index : {0, 1}) {
    const std::string layer = "model.layers." + std::to_string(index) + ".";
    const bool has_bias = config.value("attention_bias", false);
    make.gain(layer + "input_layernorm", 64);
    make.gain(layer + "post_attention_layernorm", 64);
    dense(layer + "self_attn.q_proj", 4 * head, 64, has_bias || type == "qwen2");
    dense(layer + "self_attn.k_proj", 2 * head, 64, has_bias || type == "qwen2");
    dense(layer + "self_attn.v_proj", 2 * head, 64, has_bias || type == "qwen2");
    dense(layer + "self_attn.o_proj", 64, 4 * head, has_bias);
    if (type.starts_with("qwen3")) {
      make.gain(layer + "self_attn.q_norm", head);
      make.gain(layer + "self_attn.k_norm", head);
    }
    const std::string block = layer + (type == "mixtral" ? "block_sparse_moe." : "mlp.");
    if (experts == 0 || (index + 1) % config.value("decoder_sparse_step", 1) != 0) {
      mlp(block, hidden);
      continue;
    }
    make.matrix(block + "gate", experts, 64);
    for (Index i = 0; i < experts; ++i) {
      mlp(block + "experts." + std::to_string(i) + ".",
          config.value("moe_intermediate_size", hidden));
    }
  }
  return model;
}

TinyModel TinyModel::mixtral() {
  return llama(R"({"model_type": "mixtral", "num_experts": 4, "num_experts_per_tok": 2,
                   "sliding_window": 9})");
}

TinyModel TinyModel::qwen3_moe(std::string_view patch) {
  Json settings = Json::parse(R"({"model_type": "qwen3_moe", "num_experts": 5,
      "num_experts_per_tok": 3, "moe_intermediate_size": 32, "decoder_sparse_step": 2})");
  settings.update(Json::parse(patch));
  return llama(settings.dump());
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
