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

Tensor attend(const Tensor& q, const Tensor& k, const Tensor& v) {
  return reshape(reference::attention(q, k, v, {.causal = true}), {q.shape(1), -1});
}

Tensor reference_llama(const TinyModel& model, const std::vector<Token>& ids) {
  const auto dense = [&](const Tensor& x, const std::string& name) {
    LinearOptions options;
    if (model.tensors.contains(name + ".bias")) options.bias = model.tensors.at(name + ".bias");
    return reference::linear(x, model.tensors.at(name + ".weight"), options);
  };
  const auto norm = [&](const Tensor& x, const std::string& name) {
    return reference::rms_norm(x, model.tensors.at(name + ".weight"), 1e-3);
  };
  const auto turn = [&](const Tensor& x) {
    return reference::rope(x, counting({x.shape(1)}),
                           {.base = 500, .pairing = RopePairing::kHalves});
  };
  Tensor x = rows_of(model.tensors.at("model.embed_tokens.weight"), ids);
  for (const std::string layer : {"model.layers.0.", "model.layers.1."}) {
    Tensor h = norm(x, layer + "input_layernorm");
    h = attend(turn(as_heads(dense(h, layer + "self_attn.q_proj"), 4)),
               turn(as_heads(dense(h, layer + "self_attn.k_proj"), 2)),
               as_heads(dense(h, layer + "self_attn.v_proj"), 2));
    x = reference::add(x, dense(h, layer + "self_attn.o_proj"));
    h = norm(x, layer + "post_attention_layernorm");
    h = reference::swiglu(dense(h, layer + "mlp.gate_proj"), dense(h, layer + "mlp.up_proj"));
    x = reference::add(x, dense(h, layer + "mlp.down_proj"));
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
  for (const TinyModel& tiny : {TinyModel::llama(), TinyModel::gpt2()}) {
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
  TinyModel tiny = TinyModel::llama(R"({"intermediate_size": 256})");
  const Model model = tiny.load({.format = type(),
                                 .activations = Activations::kFloat,
                                 .device = target_device(),
                                 .kv = DType::kFloat32});
  for (auto& [name, weight] : tiny.tensors) {
    if (weight.ndim() != 2) continue;
    weight = fit(weight.shape(1)) == weight.shape(1) ? stored(weight)
                                                     : quantize(weight, stand_ins.at(type()));
  }
  EXPECT_TRUE(tight(model.logits(ids), reference_llama(tiny, ids)));
}

TEST(DefaultActivations, AreInt8OnlyWhereThatIsFaster) {
  const std::vector<Token> ids = random_tokens(5);
  const TinyModel tiny = TinyModel::llama();
  for (const auto& [format, activations] : {std::pair{"q4_0", Activations::kInt8},
                                            {"q5_1", Activations::kFloat},
                                            {"f16", Activations::kFloat}}) {
    EXPECT_TRUE(same_bits(tiny.load({.format = format}).logits(ids),
                          tiny.load({.format = format, .activations = activations}).logits(ids)))
        << format;
  }
}

}  // namespace
}  // namespace nybble::testing
