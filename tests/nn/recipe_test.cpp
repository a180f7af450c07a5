#include "nybble/nybble.h"
#include "support/compare.h"
#include "support/data.h"
#include "support/errors.h"
#include "support/targets.h"

namespace nybble::testing {
namespace {

struct Operand {
  Format format;
  QuantizeOptions options{};
};

// TransformerEngine's table.
struct RecipeCase {
  const char* name;
  Operand x, w, dy;
  nn::RecipeOptions options{};
};

const std::vector<RecipeCase>& recipe_cases() {
  static const std::vector<RecipeCase> kCases = {
      {"delayed",
       {"fp8_e4m3", {.multiplier = 1}},
       {"fp8_e4m3", {.multiplier = 1}},
       {"fp8_e5m2", {.multiplier = 1}}},
      {"current", {"fp8_e4m3"}, {"fp8_e4m3"}, {"fp8_e5m2"}},
      {"current", {"fp8_e4m3"}, {"fp8_e4m3"}, {"fp8_e4m3"}, {.hybrid = false}},
      {"blockwise", {"fp8_block"}, {"fp8_block2d"}, {"fp8_block"}},
      {"mxfp8", {"mxfp8"}, {"mxfp8"}, {"mxfp8"}},
      {"nvfp4",
       {"nvfp4", {.hadamard = true}},
       {"nvfp4_2d"},
       {"nvfp4", {.hadamard = true}},
       {.stochastic = false}}};
  return kCases;
}

Tensor exactly(const Tensor& q) {
  return q.dequantize(DType::kFloat32).to(Device()).cast(DType::kFloat64);
}

// A tensor's two copies, in float64.
struct Copies {
  Copies(const Tensor& x, Operand operand) {
    operand.options.columnwise = true;
    const Tensor q = quantize(x, operand.format, operand.options);
    rows = exactly(q);
    columns = exactly(*q.columnwise());
  }

  Tensor rows;
  Tensor columns;
};

Tensor product(const Tensor& a, const Tensor& b) { return matmul(a, transpose(b)); }

NYBBLE_TARGET_SUITE(Recipes);

TEST_P(Recipes, AllThreeProductsTakeTheRoundedOperands) {
  for (const RecipeCase& c : recipe_cases()) {
    SCOPED_TRACE(c.name);
    RandomData random;
    // No size is a multiple of a block.
    const Tensor x = variable(random.normal({2, 70, 150}) * exp(random.normal({150})));
    const Tensor dy = random.normal({140, 135}) * exp(random.normal({140, 1}));
    const nn::Linear layer(150, 135);
    layer.to(target_device());
    Tensor y;
    {
      const nn::Autocast scope(nn::Recipe(c.name, c.options));
      y = layer(x);
    }
    y.backward(reshape(dy, y.shape()));

    const Copies xs(flatten(x.detach(), 0, 1), c.x);
    const Copies ws(layer.weight.detach(), c.w);
    const Copies dys(dy, c.dy);
    EXPECT_TRUE(
        within_l2(flatten(y, 0, 1), product(xs.rows, ws.rows) + exactly(*layer.bias), 1e-6));
    EXPECT_TRUE(within_l2(flatten(*x.grad(), 0, 1), product(dys.rows, ws.columns), 1e-6));
    EXPECT_TRUE(within_l2(*layer.weight.grad(), product(dys.columns, xs.columns), 1e-6));
    EXPECT_TRUE(within_l2(*layer.bias->grad(), sum(exactly(dy), 0), 1e-6));
  }
}

TEST(Recipe, Nvfp4RoundsBothCopiesOfTheGradientAtRandom) {
  RandomData random;
  const Tensor x = variable(random.normal({32, 48}));
  const Tensor dy = random.normal({32, 16});
  const nn::Linear layer(48, 16);
  const nn::Autocast scope(nn::Recipe("NVFP4"));
  const Tensor y = layer(x);
  default_rng().seed(3);
  y.backward(dy);

  default_rng().seed(3);
  const Tensor rows = exactly(quantize(dy, "nvfp4", {.stochastic = true}));
  const Tensor columns =
      exactly(quantize(hadamard_transform(transpose(dy)), "nvfp4", {.stochastic = true}));
  const Copies ws(layer.weight.detach(), {"nvfp4_2d"});
  const Copies xs(x.detach(), {"nvfp4", {.hadamard = true}});
  EXPECT_TRUE(within_l2(*x.grad(), product(rows, ws.columns), 1e-6));
  EXPECT_TRUE(within_l2(*layer.weight.grad(), product(columns, xs.columns), 1e-6));
}

TEST(Recipe, OnlyTheRoundedActivationsAreSaved) {
  const Tensor x = variable(RandomData().normal({8, 32}));
  const nn::Linear layer(32, 8);
  {
    const nn::Autocast scope(nn::Recipe("mxfp8"));
    const Tensor y = layer(x);
    EXPECT_FALSE(is_saved(x));
    const nn::Autocast off(std::nullopt);
    const Tensor plain = layer(x);
    EXPECT_TRUE(is_saved(x));
    EXPECT_FALSE(same_bits(plain, y));
    EXPECT_TRUE(same_bits(plain, linear(x, layer.weight, {layer.bias})));
  }
}

TEST(Recipe, DelayedScalingUsesEarlierStepsAndIsSavedWithTheLayer) {
  RandomData random;
  const nn::Autocast scope(nn::Recipe("delayed", {.history = 4}));
  const nn::Linear layer(16, 8, false);
  const Tensor first = random.normal({4, 16});
  layer(first).backward(filled({4, 8}, 2));

  const nn::Linear loaded(16, 8, false);
  loaded.load_state(load_bytes(save_bytes(layer.state())));
  const auto scaled_by = [](const Tensor& x, const Tensor& earlier) {
    return exactly(quantize(x, "fp8_e4m3", {.multiplier = 448 / max(abs(earlier)).item<float>()}));
  };
  const Tensor second = 3 * random.normal({4, 16});
  const Tensor before = loaded.scaling.copy();
  {
    const NoGrad measuring;
    const Tensor want = product(scaled_by(second, first), scaled_by(layer.weight, layer.weight));
    EXPECT_TRUE(within_l2(loaded(second), want, 1e-6));
  }
  EXPECT_TRUE(same_bits(loaded.scaling, before));
  EXPECT_EQ((before[{0, 2, 0}].item<float>()), 57344 / 2);

  const nn::Autocast longer(nn::Recipe("delayed"));
  EXPECT_ERROR(loaded(second), ShapeError, "a history of 1024");
}

TEST(Recipe, DelayedScalingMovesOnInAFrozenLayerAndStartsAgainWithoutItsState) {
  const nn::Linear layer(32, 8);
  layer.freeze();
  const TensorMap untrained = layer.state();
  const Tensor x = 1000 * RandomData().normal({4, 32});
  const Tensor want = layer(x);
  const nn::Autocast scope(nn::Recipe("delayed"));
  EXPECT_FALSE(within_l2(layer(x), want, 0.3));
  EXPECT_TRUE(within_l2(layer(x), want, 0.08));
  layer.load_state(untrained);
  EXPECT_EQ(layer.scaling.size(), 0);
}

TEST(Recipe, RecomputationFollowsTheRecipeOutsideItsScope) {
  const Tensor x = RandomData().normal({8, 32});
  for (const char* name : {"delayed", "mxfp8"}) {
    const auto gradient = [&](bool recomputes) {
      default_rng().seed(1);
      const nn::Mlp mlp(32, 32);
      const auto run = [&](const std::vector<Tensor>& in) { return std::vector{mlp(in[0] * 3)}; };
      for (int step = 0; step < 2; ++step) {
        std::optional<nn::Autocast> scope(std::in_place, nn::Recipe(name));
        Tensor y = x;
        for (int use = 0; use < 2; ++use) y = (recomputes ? checkpoint(run, {y}) : run({y}))[0];
        scope.reset();
        sum(square(y)).backward();
      }
      return *mlp.gate.weight.grad();
    };
    EXPECT_TRUE(same_bits(gradient(true), gradient(false))) << name;
  }
}

TEST(Recipe, GradientsCanBeDifferentiatedAgain) {
  const Tensor x = variable(RandomData().normal({16, 32}));
  const nn::Linear layer(32, 16);
  const auto second_order = [&](const std::optional<nn::Recipe>& recipe) {
    const nn::Autocast scope(recipe);
    return grad(sum(square(grad(sum(square(layer(x))), x))), layer.weight);
  };
  EXPECT_TRUE(within_l2(second_order(nn::Recipe("bfloat16")), second_order({}), 0.01));
}

TEST(Recipe, QuantizationAwareTrainingRoundsOnlyTheWeights) {
  RandomData random;
  const Tensor x = random.normal({3, 256});
  const Tensor dy = random.normal({3, 16});
  for (const Format format : formats()) {
    const nn::Linear layer(256, 16, false);
    const nn::Autocast scope(nn::Recipe::quantization_aware(format));
    const Tensor y = layer(x);
    y.backward(dy);
    const Tensor w = exactly(quantize(layer.weight.detach(), format));
    EXPECT_TRUE(within_l2(y, product(exactly(x), w), 1e-6)) << format;
    EXPECT_TRUE(within_l2(*layer.weight.grad(), matmul(transpose(exactly(dy)), exactly(x)), 1e-6));
  }
}

TEST(Recipe, BadOptionsAreNamed) {
  EXPECT_ERROR(nn::Recipe("fp8"), ValueError, "expected one of delayed");
  EXPECT_ERROR(nn::Recipe("nvfp4", {.hybrid = true}), ValueError, "hybrid is for FP8");
  EXPECT_ERROR(nn::Recipe("delayed", {.history = 0}), ValueError, "history");
  const nn::Autocast scope(nn::Recipe("current"));
  EXPECT_ERROR(nn::Linear(4, 4)(zeros({3})), ShapeError, "[..., K]");
}

}  // namespace
}  // namespace nybble::testing
