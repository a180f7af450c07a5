#include "lm/experts.h"

#include <set>

#include "core/message.h"
#include "lm/models/architectures.h"
#include "lm/tiny_model.h"
#include "nybble/nybble.h"
#include "support/compare.h"
#include "support/data.h"
#include "support/errors.h"
#include "support/reference.h"
#include "support/weight_types.h"

namespace nybble::testing {
namespace {

const std::string kExperts = "model.layers.1.mlp.experts.";

// Checks three experts' products, and returns how many stacks they took.
Index expect_exact_stacks(const std::vector<Tensor>& matrices) {
  std::vector<Tensor> on_host = matrices;
  for (Tensor& matrix : on_host) matrix = matrix.to(Device());
  Experts experts = stack_experts(on_host);
  Index expert = 0;
  for (Tensor& stack : experts.stacks) {
    stack = pack(stack.to(target_device()));
    EXPECT_EQ(stack.format().has_value(), matrices[expert].format().has_value());
    for (const Tensor& matrix : unstack(stack.dequantize())) {
      EXPECT_TRUE(experts.scales || same_bits(matrix, matrices[expert])) << expert;
      ++expert;
    }
  }
  if (experts.scales) experts.scales = experts.scales->to(target_device());

  const Tensor x = RandomData().normal({6, matrices[0].shape(1)});
  const Tensor y = experts(x, tensor<Index>({2, 1, 3}).to(target_device()));
  const Index starts[] = {0, 2, 3, 6};
  for (Index i = 0; i < 3; ++i) {
    const auto own = [&](const Tensor& rows) { return slice(rows, 0, starts[i], starts[i + 1]); };
    EXPECT_TRUE(tight(own(y), reference::linear(own(x), matrices[i]))) << i;
  }
  return std::ssize(experts.stacks);
}

NYBBLE_WEIGHT_SUITE(ExpertStacks, weight_types());

// 130 rows end inside a block of 128, and each expert has scales of another size.
TEST_P(ExpertStacks, KeepEveryValue) {
  RandomData random;
  const auto matrix = [&](double size) { return stored(random.normal({130, fit(144)}) * size); };
  const Index stacks = expect_exact_stacks({matrix(1), matrix(0.013), matrix(7)});
  EXPECT_EQ(stacks, type().starts_with("palette") ? 3 : 1);
}

NYBBLE_TARGET_SUITE(Mixtures);

TEST_P(Mixtures, KeepUnlikeExpertsInStacksOfTheirOwn) {
  RandomData random;
  const Tensor w = random.normal({20, 64});
  EXPECT_EQ(expect_exact_stacks({quantize(w, "nvfp4"), quantize(w * 3, "nvfp4"), w}), 2);
  EXPECT_EQ(expect_exact_stacks({quantize(w, "q4_0"), w, quantize(w, "q4_0")}), 3);
}

// Replaces the matrices `parts` of every expert by one stack.
void stack_as(TinyModel& tiny, const std::string& name, const std::vector<std::string>& parts) {
  std::vector<Tensor> rows;
  for (int i = 0; i < 5; ++i) {
    for (const std::string& part : parts) {
      const std::string own = message(kExperts, i, ".", part, ".weight");
      rows.push_back(tiny.tensors.extract(own).mapped());
    }
  }
  tiny.tensors[kExperts + name] = reshape(concatenate(rows), {5, -1, rows[0].shape(1)});
}

TEST(MixtureFiles, GiveTheSameBitsHoweverExpertsAreStored) {
  const TinyModel apart = TinyModel::qwen3_moe();
  TinyModel fused = apart;
  stack_as(fused, "gate_up_proj", {"gate_proj", "up_proj"});
  stack_as(fused, "down_proj", {"down_proj"});
  const std::vector<Token> ids = random_tokens(12);
  for (const char* format : {"f32", "q4_0"}) {
    EXPECT_TRUE(same_bits(fused.load({.format = format}).logits(ids),
                          apart.load({.format = format}).logits(ids)));
  }
}

TEST(MixtureFiles, NameAnExpertThatIsMissingOrSpare) {
  for (const char* name : {"0.gate_proj.weight", "3.down_proj.weight"}) {
    TinyModel tiny = TinyModel::qwen3_moe();
    tiny.tensors.erase(kExperts + name);
    EXPECT_ERROR(tiny.load(), FormatError, kExperts + name + " is missing");
  }
  TinyModel tiny = TinyModel::qwen3_moe();
  tiny.tensors[kExperts + "5.up_proj.weight"] = tiny.tensors[kExperts + "4.up_proj.weight"];
  EXPECT_ERROR(tiny.load(), FormatError, "experts.5.up_proj.weight has no place");
}

TEST_P(Mixtures, TakeAPassWhoseLogitsAreNotWanted) {
  const Model model = TinyModel::mixtral().load({.device = target_device()});
  const std::vector<Token> ids = random_tokens(9);
  EXPECT_TRUE(tight(Session(model).feed(ids, 4), model.logits(ids, 4)[{8}]));
}

// Notes every weight's name, and multiplies the products of one by a factor.
struct Scaler final : Interceptor {
  std::vector<Tensor> project(const Projections& projections, const Tensor& x) override {
    std::vector<Tensor> results = projections(x);
    results[0] = scaled(projections.names, results[0]);
    return results;
  }
  Tensor project_experts(const Experts& experts, const Tensor& x, const Tensor& counts) override {
    return scaled(experts.names, experts(x, counts));
  }
  Tensor scaled(const std::vector<std::string>& names, const Tensor& y) {
    seen.insert(names.begin(), names.end());
    return names[0] == target ? y * factor : y;
  }

  std::string target;
  Tensor factor;
  std::set<std::string> seen;
};

TEST_P(Mixtures, ShowEveryProductAndAreDifferentiable) {
  const TinyModel tiny = TinyModel::qwen3_moe();
  const TempFolder folder;
  tiny.write(folder);
  Checkpoint checkpoint = open_checkpoint(folder.path());
  const ModelOptions options{.device = target_device()};
  ModelInfo info;
  Weights weights(std::move(checkpoint.tensors), "tiny", options, info);
  const auto network = find_architecture(checkpoint.config).load(checkpoint, weights);

  Scaler scaler;
  Pass pass = network->pass(0, 6, target_device());
  pass.interceptor = &scaler;
  const Tensor ids = reshape(tensor(random_tokens(6)), {1, 6}).to(target_device());
  const auto loss = [&](const Tensor& factor) {
    scaler.factor = factor;
    const Tensor logits = network->head(pass, network->states(pass, ids, 6));
    return mean(logits * logits * logits);
  };
  // Neither factor changes which experts are chosen.
  for (const std::string& name :
       {std::string("model.layers.1.mlp.gate.weight"), kExperts + "0.gate_proj.weight"}) {
    scaler.target = name;
    const Tensor one = variable(filled({}, 1));
    const double slope = (loss(filled({}, 1.01)) - loss(filled({}, 0.99))).item<double>() / 0.02;
    ASSERT_GT(std::abs(slope), 1e-3) << name;
    EXPECT_NEAR(grad(loss(one), one).item<double>(), slope, 0.02 * std::abs(slope)) << name;
  }
  for (const auto& [name, weight] : tiny.tensors) {
    EXPECT_EQ(scaler.seen.contains(name), weight.ndim() == 2 && name != "model.embed_tokens.weight")
        << name;
  }
}

}  // namespace
}  // namespace nybble::testing
