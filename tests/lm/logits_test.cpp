#include <cmath>
#include <map>
#include <set>
#include <thread>

#include "lm/tiny_model.h"
#include "nybble/nybble.h"
#include "support/compare.h"
#include "support/data.h"
#include "support/reference.h"
#include "support/weight_types.h"

namespace nybble::testing {
namespace {

Tensor rows_of(const Tensor& table, const std::vector<Token>& ids) {
  const Values values(table);
  const Index width = table.shape(1);
  return tabulate({std::ssize(ids), width},
                  [&](Index i) { return values.real[ids[i / width] * width + i % width]; });
}

Tensor as_heads(const Tensor& x, Index heads) { return reshape(x, {1, x.shape(0), heads, -1}); }

Tensor attend(const Tensor& q, const Tensor& k, const Tensor& v, std::optional<Index> window = {}) {
  return reshape(reference::attention(q, k, v, {.causal = true, .window = window}),
                 {q.shape(1), -1});
}

// Each token's sum over its best experts. `outputs` has what every expert gives for every token.
Tensor mix(const Tensor& scores, const std::vector<Values>& outputs, Index chosen,
           bool normalizes) {
  const Values all(scores);
  const Index experts = scores.shape(1);
  return tabulate({scores.shape(0), 64}, [&](Index i) {
    const std::span own(all.real.data() + i / 64 * experts, static_cast<std::size_t>(experts));
    double sum = 0;
    double total = 0;
    for (Index e = 0; e < experts; ++e) {
      const bool is_chosen =
          std::ranges::count_if(own, [&](double s) { return s > own[e]; }) < chosen;
      if (is_chosen) sum += std::exp(own[e]) * outputs[e].real[i];
      if (is_chosen || !normalizes) total += std::exp(own[e]);
    }
    return sum / total;
  });
}

// Any family of the decoder, as its tensors and a window for every layer describe it.
Tensor reference_llama(const TinyModel& model, const std::vector<Token>& ids) {
  const bool is_mixtral = model.config.at("model_type") == "mixtral";
  std::optional<Index> window;
  if (model.config.contains("sliding_window"))
    window = model.config.at("sliding_window").get<Index>();
  const auto has = [&](const std::string& name) { return model.tensors.contains(name); };
  const auto dense = [&](const Tensor& x, const std::string& name) {
    LinearOptions options;
    if (has(name + ".bias")) options.bias = model.tensors.at(name + ".bias");
    return reference::linear(x, model.tensors.at(name + ".weight"), options);
  };
  const auto norm = [&](const Tensor& x, const std::string& name) {
    return reference::rms_norm(x, model.tensors.at(name + ".weight"), 1e-3);
  };
  const auto turned = [&](const Tensor& x, const std::string& name, Index count) {
    const Tensor heads = as_heads(dense(x, name + "_proj"), count);
    return reference::rope(has(name + "_norm.weight") ? norm(heads, name + "_norm") : heads,
                           counting({x.shape(0)}), {.base = 500, .pairing = RopePairing::kHalves});
  };
  const auto mlp = [&](const Tensor& x, const std::string& prefix) {
    const Tensor gate = dense(x, prefix + (is_mixtral ? "w1" : "gate_proj"));
    const Tensor up = dense(x, prefix + (is_mixtral ? "w3" : "up_proj"));
    return dense(reference::swiglu(gate, up), prefix + (is_mixtral ? "w2" : "down_proj"));
  };
  const auto mixture = [&](const Tensor& x, const std::string& block) {
    const Tensor scores = dense(x, block + "gate");
    std::vector<Values> outputs;
    outputs.reserve(scores.shape(1));
    for (Index e = 0; e < scores.shape(1); ++e) {
      outputs.emplace_back(mlp(x, block + "experts." + std::to_string(e) + "."));
    }
    return mix(scores, outputs, model.config.at("num_experts_per_tok"),
               model.config.value("norm_topk_prob", is_mixtral));
  };
  Tensor x = rows_of(model.tensors.at("model.embed_tokens.weight"), ids);
  for (const std::string layer : {"model.layers.0.", "model.layers.1."}) {
    Tensor h = norm(x, layer + "input_layernorm");
    h = attend(turned(h, layer + "self_attn.q", 4), turned(h, layer + "self_attn.k", 2),
               as_heads(dense(h, layer + "self_attn.v_proj"), 2), window);
    x = reference::add(x, dense(h, layer + "self_attn.o_proj"));
    h = norm(x, layer + "post_attention_layernorm");
    const std::string block = layer + (is_mixtral ? "block_sparse_moe." : "mlp.");
    x = reference::add(x, has(block + "gate.weight") ? mixture(h, block) : mlp(h, block));
  }
  return dense(norm(x, "model.norm"), "lm_head");
}

Tensor reference_gpt2(const TinyModel& model, const std::vector<Token>& ids) {
  const TensorMap& t = model.tensors;
  const auto dense = [&](const Tensor& x, const std::string& name) {
    return reference::linear(x, transpose(t.at(name + ".weight")), {t.at(name + ".bias")});
  };
  const auto norm = [&](const Tensor& x, const std::string& name) {
    return reference::layer_norm(x, t.at(name + ".weight"), t.at(name + ".bias"));
  };
  Tensor x = reference::add(rows_of(t.at("wte.weight"), ids),
                            slice(t.at("wpe.weight"), 0, 0, std::ssize(ids)));
  for (const std::string layer : {"h.0.", "h.1."}) {
    Tensor h = as_heads(dense(norm(x, layer + "ln_1"), layer + "attn.c_attn"), 6);
    h = attend(slice(h, 2, 0, 2), slice(h, 2, 2, 4), slice(h, 2, 4, 6));
    x = reference::add(x, dense(h, layer + "attn.c_proj"));
    h = reference::gelu(dense(norm(x, layer + "ln_2"), layer + "mlp.c_fc"), GeluForm::kTanh);
    x = reference::add(x, dense(h, layer + "mlp.c_proj"));
  }
  return reference::linear(norm(x, "ln_f"), t.at("wte.weight"));
}

NYBBLE_TARGET_SUITE(Logits);

// P-25 (b)
TEST_P(Logits, OfLlamaMatchTheReference) {
  const std::vector<Token> ids = random_tokens(40);
  for (const char* patch :
       {"{}", R"({"head_dim": 24})", R"({"attention_bias": true, "mlp_bias": true})"}) {
    const TinyModel tiny = TinyModel::llama(patch);
    const Model model = tiny.load({.device = target_device(), .kv = DType::kFloat32});
    EXPECT_TRUE(tight(model.logits(ids), reference_llama(tiny, ids))) << patch;
  }
}

TEST_P(Logits, OfTheOtherFamiliesMatchTheReference) {
  const std::vector<Token> ids = random_tokens(40);
  for (const TinyModel& tiny :
       {TinyModel::llama(R"({"model_type": "mistral", "sliding_window": 9})"),
        TinyModel::llama(R"({"model_type": "qwen2"})"),
        TinyModel::llama(R"({"model_type": "qwen3", "head_dim": 24})"), TinyModel::mixtral(),
        TinyModel::qwen3_moe(), TinyModel::qwen3_moe(R"({"norm_topk_prob": true})")}) {
    const Model model = tiny.load({.device = target_device(), .kv = DType::kFloat32});
    const Tensor want = reference_llama(tiny, ids);
    for (const Index batch : {40, 3}) {
      EXPECT_TRUE(tight(model.logits(ids, batch), want)) << tiny.config << " by " << batch;
    }
  }
}

TEST_P(Logits, OfGpt2MatchTheReference) {
  const std::vector<Token> ids = random_tokens(40);
  const TinyModel tiny = TinyModel::gpt2();
  const Model model = tiny.load({.device = target_device(), .kv = DType::kFloat32});
  EXPECT_TRUE(tight(model.logits(ids), reference_gpt2(tiny, ids)));
}

TEST_P(Logits, TokenByTokenMatchTheReference) {
  const std::vector<Token> ids = random_tokens(20);
  const TinyModel tiny = TinyModel::llama();
  const Model model = tiny.load({.device = target_device(), .kv = DType::kFloat32});
  for (const Index batch : {1, 7})
    EXPECT_TRUE(tight(model.logits(ids, batch), reference_llama(tiny, ids))) << batch;
}

NYBBLE_CPU_SUITE(CpuLogits);

// P-13
TEST_P(CpuLogits, AreTheSameBesideOtherPromptsOnOtherThreads) {
  const Model model = TinyModel::llama().load({.format = "q4_0", .device = target_device()});
  std::vector<Tensor> got(4);
  std::vector<std::thread> users(got.size());
  for (std::size_t i = 0; i < got.size(); ++i) {
    users[i] = std::thread([&, i] { got[i] = Session(model).feed(random_tokens(300, i), 50); });
  }
  for (std::thread& user : users) user.join();
  for (std::size_t i = 0; i < got.size(); ++i) {
    const Tensor all = model.logits(random_tokens(300, i));
    EXPECT_TRUE(same_bits(got[i], reshape(slice(all, 0, 299, 300), {-1})));
  }
}

using CpuStoredLogits = WeightTypeTest;
INSTANTIATE_TEST_SUITE_P(, CpuStoredLogits,
                         ::testing::Combine(::testing::ValuesIn(cpu_targets()),
                                            ::testing::ValuesIn(weight_types())),
                         WeightTypeTest::name_of);

// P-13
TEST_P(CpuStoredLogits, DependOnNeitherBatchNorThreads) {
  // The formats without a kernel of their own share a path, for which the last two stand.
  const std::set<std::string> at_length = {"f32",  "f16",  "bf16", "int8",
                                           "q8_0", "q4_0", "q5_1", "nvfp4"};
  const std::vector<Token> ids = random_tokens(at_length.contains(type()) ? 600 : 16);
  const TinyModel mixture =
      TinyModel::qwen3_moe(R"({"use_sliding_window": true, "sliding_window": 150})");
  for (const TinyModel& tiny : {TinyModel::llama(), TinyModel::gpt2(), mixture}) {
    const Model model = tiny.load({.format = type(), .device = target_device()});
    const ScopedThreads one(1);
    const Tensor want = model.logits(ids, 600);
    for (const auto& [batch, count] : {std::pair{600, 8}, {7, 3}, {1, 2}}) {
      const ScopedThreads use(count);
      EXPECT_TRUE(same_bits(model.logits(ids, batch), want))
          << model.info().architecture << " in batches of " << batch;
    }
  }
}

NYBBLE_WEIGHT_SUITE(StoredLogits, weight_types());

TEST_P(StoredLogits, AreThoseOfTheRoundedWeights) {
  const std::vector<Token> ids = random_tokens(20);
  // Only the rows of one matrix in a layer fit a block of 256. The others get a block of 32.
  const std::map<std::string, std::string> stand_ins = {{"q2_k", "q4_0"}, {"q3_k", "q4_0"},
                                                        {"q4_k", "q5_0"}, {"q5_k", "q5_1"},
                                                        {"q6_k", "q8_0"}, {"iq4_xs", "iq4_nl"}};
  TinyModel tiny =
      TinyModel::qwen3_moe(R"({"intermediate_size": 256, "moe_intermediate_size": 256})");
  const Model model = tiny.load({.format = type(),
                                 .activations = Activations::kFloat,
                                 .device = target_device(),
                                 .kv = DType::kFloat32});
  for (auto& [name, weight] : tiny.tensors) {
    if (weight.ndim() != 2 || name.ends_with("mlp.gate.weight")) continue;  // The router stays.
    weight = fit(weight.shape(1)) == weight.shape(1) ? stored(weight)
                                                     : quantize(weight, stand_ins.at(type()));
  }
  EXPECT_TRUE(tight(model.logits(ids), reference_llama(tiny, ids)));
}

TEST(DefaultActivations, AreInt8OnlyWhereThatIsFaster) {
  const std::vector<Token> ids = random_tokens(5);
  const TinyModel tiny = TinyModel::llama();
  for (const auto& [format, activations] : {std::pair{"q4_0", Activations::kInt8},
                                            {"nvfp4", Activations::kInt8},
                                            {"mxfp8", Activations::kFloat},
                                            {"f16", Activations::kFloat}}) {
    EXPECT_TRUE(same_bits(tiny.load({.format = format}).logits(ids),
                          tiny.load({.format = format, .activations = activations}).logits(ids)))
        << format;
  }
}

}  // namespace
}  // namespace nybble::testing
