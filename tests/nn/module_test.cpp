#include "nybble/nybble.h"
#include "support/compare.h"
#include "support/data.h"
#include "support/errors.h"

namespace nybble::testing {
namespace {

struct Net : nn::Module {
  Tensor operator()(const Tensor& ids) const {
    const Tensor x = embedding(ids);
    return linear(experts(norm(x + attention(x))), tied);
  }

  nn::Embedding embedding = add("embedding", nn::Embedding(10, 32));
  nn::Attention attention = add("attention", nn::Attention(32, 4, {.key_heads = 2}));
  nn::LayerNorm norm = add("norm", nn::LayerNorm(32));
  nn::Experts experts = add("experts", nn::Experts(32, 32, 4, 2));
  Tensor tied = add("tied", embedding.weight);
};

double take_step(const Net& net, optim::Optimizer& optimizer) {
  const Tensor ids = reshape(arange(10), {2, 5});
  const Tensor loss = cross_entropy(net(ids), 9 - ids);
  loss.backward();
  optim::clip_gradients(net.parameters(), 1);
  optimizer.step();
  optimizer.zero_grad();
  return loss.item<double>();
}

TEST(Module, SavedStateGoesOnToTheSameBits) {
  const nn::Autocast scope(nn::Recipe("delayed"));
  default_rng().seed(1);
  const Net net;
  optim::AdamW optimizer(net.parameters(), optim::cosine_schedule(0.02, 40, 2));
  const double first = take_step(net, optimizer);
  for (int i = 0; i < 20; ++i) take_step(net, optimizer);

  const Net other;
  optim::AdamW resumed(other.parameters(), optimizer.lr);
  other.load_state(load_bytes(save_bytes(net.state())));
  resumed.load_state(load_bytes(save_bytes(optimizer.state())));
  for (int i = 0; i < 3; ++i) EXPECT_EQ(take_step(other, resumed), take_step(net, optimizer));
  EXPECT_LT(take_step(net, optimizer), first / 4);
  EXPECT_FALSE(net.parameters().contains("tied"));
  EXPECT_TRUE(net.state().contains("attention.query.scaling"));
}

TEST(Module, AStateThatDoesNotFitChangesNothing) {
  const nn::Linear layer(4, 2);
  const Tensor before = layer.bias->copy();
  const Tensor bias = zeros({2});
  EXPECT_ERROR(layer.load_state({{"bias", bias}}), ValueError, "no value for 'weight'");
  EXPECT_ERROR(layer.load_state({{"bias", bias}, {"weight", bias}}), ShapeError, "'weight'");
  EXPECT_ERROR(layer.load_state({{"Bias", bias}}), ValueError, "no tensor 'Bias'");
  EXPECT_TRUE(same_bits(*layer.bias, before));

  optim::Sgd plain(layer.parameters(), 0.1);
  optim::AdamW adam(layer.parameters(), 0.1);
  sum(layer(ones({4}))).backward();
  adam.step();
  EXPECT_ERROR(plain.load_state(adam.state()), ValueError, "has no 'bias.moment1'");
  EXPECT_EQ(plain.steps(), 0);
}

TEST(Module, MovesWholeOrNotAtAll) {
  const nn::Linear layer(4, 2);
  sum(layer(ones({4}))).backward();
  layer.to(Device());
  EXPECT_TRUE(exact(layer.bias->grad().value(), {1, 1}));

  set_data(layer.weight, zeros({2, 4}, DType::kFloat64));
  for (const Device device : devices()) {
    if (device.holds(DType::kFloat64)) continue;
    EXPECT_ERROR(layer.to(device), DeviceError, "float64");
    EXPECT_EQ(layer.bias->device(), Device());
  }
}

TEST(Optimizer, ARefusedStepLeavesTheMomentsAlone) {
  const auto state_after = [](bool fails_first) {
    const Tensor w = variable(quantize(ones({2, 4}), "int8"));
    optim::AdamW optimizer({{"w", w}}, 0.1);
    if (fails_first) {
      w.set_grad(filled({2, 4}, NAN));
      EXPECT_ERROR(optimizer.step(), FormatError, "NaN");
    }
    w.set_grad(counting({2, 4}));
    optimizer.step();
    return optimizer.state();
  };
  const TensorMap got = state_after(true);
  for (const auto& [key, want] : state_after(false))
    EXPECT_TRUE(same_bits(got.at(key), want)) << key;
}

TEST(Layers, ExpertsAreTheWeighedSumOfTheBestMlps) {
  const nn::Experts experts(32, 16, 5, 2);
  const Tensor x = RandomData().normal({7, 32});
  std::vector<Tensor> rows;
  for (const Tensor& token : unstack(x)) {
    const TopK best = topk(linear(token, experts.router), 2);
    Tensor total = zeros({32});
    for (const Index i : {0, 1}) {
      const auto e = best.indices[i].item<Index>();
      const Tensor hidden = silu(linear(token, experts.gate[e])) * linear(token, experts.up[e]);
      total = total + softmax(best.values)[i] * linear(hidden, experts.down[e]);
    }
    rows.push_back(total);
  }
  EXPECT_TRUE(within_l2(experts(x), stack(rows), 1e-5));
  const nn::Autocast scope(nn::Recipe("bfloat16"));
  EXPECT_TRUE(within_l2(experts(x), stack(rows), 0.02));
  EXPECT_FALSE(within_l2(experts(x), stack(rows), 1e-4));
}

TEST(Layers, LoraTrainsOnlyItsFactorsOverAQuantizedBase) {
  const nn::Linear base(64, 8);
  set_data(base.weight, quantize(base.weight.detach(), "q4_0"));
  const nn::Lora lora(base, 2);
  const Tensor x = RandomData().normal({3, 64});
  EXPECT_TRUE(exact(lora(x), base(x)));
  EXPECT_EQ(lora.parameters().size(), 2);

  optim::Sgd optimizer(lora.parameters(), 0.1);
  sum(lora(x)).backward();
  optimizer.step();
  EXPECT_FALSE(within_l2(lora(x), base(x), 0.01));
  EXPECT_TRUE(within_l2(lora(x), linear(x, lora.merged(), {base.bias}), 1e-5));
  EXPECT_EQ(base.weight.format(), Format("q4_0"));
}

TEST(Clipping, TakesGradientsWhoseSquaresOverflow) {
  const Tensor x = variable(zeros({4}));
  x.set_grad(full({4}, 1e20F, DType::kFloat32));
  EXPECT_NEAR(optim::clip_gradients({{"x", x}}, 2), 2e20, 1e14);
  EXPECT_TRUE(within_abs(*x.grad(), ones({4}), 1e-6));
}

TEST(Schedules, WarmUpAndFall) {
  const optim::Schedule linear = optim::linear_schedule(1, 12, 4, 0.2);
  const optim::Schedule cosine = optim::cosine_schedule(1, 12, 4, 0.2);
  for (const auto& [step, rate] :
       {std::pair{0, 0.25}, {3, 1}, {4, 1}, {8, 0.6}, {12, 0.2}, {99, 0.2}}) {
    EXPECT_NEAR(linear(step), rate, 1e-12);
    EXPECT_NEAR(cosine(step), rate, 1e-12);
  }
  EXPECT_NEAR(cosine(6), 0.6 + 0.4 * std::sqrt(0.5), 1e-12);
  EXPECT_EQ(optim::constant_schedule(3, 2)(1000), 3);
}

TEST(Plot, TakesAnyLossesAndAnyText) {
  const std::string svg =
      plot_losses("a<b\x01\xFF", {{"flat", {2, 2}}, {"wild", {0, NAN, 1e300, -1e30}}});
  EXPECT_THAT(svg, ::testing::HasSubstr("a&#60;b\uFFFD\uFFFD"));
  EXPECT_THAT(plot_losses("", {{"one", {0}}}), ::testing::Not(::testing::HasSubstr("nan")));
}

}  // namespace
}  // namespace nybble::testing
