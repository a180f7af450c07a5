// User-defined derivatives and recomputation.

#include "nybble/nybble.h"
#include "support/compare.h"
#include "support/data.h"
#include "support/errors.h"

namespace nybble::testing {
namespace {

using List = std::vector<Tensor>;
using Gradients = std::vector<std::optional<Tensor>>;

Tensor tracked(double first, double second) {
  return variable(from_values({first, second}, {2}, DType::kFloat64));
}

CustomOp cube() {
  return {
      "cube", [](const List& x) { return List{x[0] * x[0] * x[0]}; },
      [](const List& x, const List&, const List& t) { return Gradients{3 * x[0] * x[0] * t[0]}; }};
}

TEST(CustomOp, ServesEveryModeAndOrder) {
  const Tensor x = tracked(1, 2);
  const Tensor y = cube()({x})[0];
  const Tensor slope = grad(sum(y), x);
  EXPECT_TRUE(exact(slope, {3, 12}));
  EXPECT_TRUE(exact(grad(sum(slope), x), {6, 12}));
  EXPECT_TRUE(exact(jvp(y, x, from_values({2, 1}, {2})), {6, 12}));
}

TEST(CustomOp, OverridesTheTrueDerivative) {
  const CustomOp reverse{
      "reverse", [](const List& x) { return List{x[0], x[0]}; },
      [](const List&, const List&, const List& t) { return Gradients{-t[0] + 10 * t[1], {}}; }};
  const Tensor x = tracked(1, 2);
  const Tensor unused = tracked(3, 4);
  const List y = reverse({x, unused});
  EXPECT_TRUE(exact(grad(sum(y[0]), x), {-1, -1}));
  EXPECT_TRUE(exact(grad(sum(y[0] + y[1]), x), {9, 9}));
  EXPECT_TRUE(exact(grad(sum(y[0]), unused), {0, 0}));
  EXPECT_TRUE(exact(grad(sum(x), x), {1, 1}));
}

TEST(CustomOp, AnOpaqueRuleHasNoHigherOrder) {
  CustomOp op = cube();
  op.vjp = [](const List& x, const List&, const List& t) {
    return Gradients{(3 * x[0] * x[0] * t[0]).detach()};
  };
  const Tensor x = tracked(1, 2);
  const Tensor y = op({x})[0] + x * x;
  const Tensor slope = grad(sum(y), x);
  EXPECT_TRUE(exact(slope, {5, 16}));
  EXPECT_ERROR(grad(sum(slope), x), ContextError, "cube");
  EXPECT_ERROR(jvp(y, x, ones_like(x)), ContextError, "cube");
}

TEST(CustomOp, RefusesWhatWouldBeSilentlyWrong) {
  const Tensor x = tracked(1, 2);
  const Tensor captured = tracked(3, 4);
  CustomOp op = cube();
  op.vjp = nullptr;
  EXPECT_ERROR(grad(sum(op({x})[0]), x), ContextError, "no derivative");
  op.vjp = [](const List&, const List&, const List&) { return Gradients{}; };
  EXPECT_ERROR(grad(sum(op({x})[0]), x), ValueError, "0 gradients");
  op.vjp = [](const List&, const List&, const List&) { return Gradients{ones({3})}; };
  EXPECT_ERROR(grad(sum(op({x})[0]), x), ShapeError, "[3]");
  op.forward = [&](const List& in) { return List{in[0] * captured}; };
  EXPECT_ERROR(op({x}), ContextError, "not an input");
  EXPECT_TRUE(exact(grad(sum(x * x), x), {2, 4}));
}

TEST(CustomOp, RefusesAForwardThatChangesAnInput) {
  CustomOp op = cube();
  op.forward = [](const List& in) { return List{in[0] *= in[0] * in[0]}; };
  EXPECT_ERROR(op({tracked(1, 2) * 1}), ContextError, "in place");
  EXPECT_TRUE(exact(op({filled({1}, 2)})[0], {8}));
}

TEST(CustomOp, ARuleMayChangeItsCotangents) {
  const CustomOp twice{
      "twice", [](const List& x) { return List{2 * x[0]}; },
      [](const List&, const List&, const List& t) { return Gradients{t[0] *= 2}; }};
  const Tensor x = tracked(1, 2);
  const Tensor seed = ones({2}, DType::kFloat64);
  (twice({x})[0] + x).backward(seed);
  EXPECT_TRUE(exact(*x.grad(), {3, 3}));
  EXPECT_TRUE(exact(seed, {1, 1}));
}

TEST(Checkpoint, RefusesAFunctionThatChangesAnOlderTensor) {
  const Tensor x = tracked(1, 2);
  const Tensor state = ones({2}, DType::kFloat64);
  const TensorFunction grows = [&](const List& in) { return List{in[0] * (state += 1)}; };
  const TensorFunction doubles = [](const List& in) { return List{in[0] *= 2}; };
  const TensorFunction local = [](const List& in) { return List{in[0] * 2 += in[0]}; };
  EXPECT_ERROR(checkpoint(grows, {x}), ContextError, "in place");
  EXPECT_ERROR(checkpoint(doubles, {x * 1}), ContextError, "is a view");
  EXPECT_TRUE(exact(grad(sum(checkpoint(local, {x})[0]), x), {3, 3}));
}

TEST(Checkpoint, ACapturedTensorThatIsReturnedIsAView) {
  const Tensor weight = tracked(1, 2);
  const Tensor y = checkpoint([&](const List&) { return List{weight}; }, {})[0];
  EXPECT_ERROR(y += 1, ContextError, "view");
  EXPECT_TRUE(exact(weight.detach(), {1, 2}));
}

TEST(Checkpoint, GivesTheSameDerivativesToInputsAndCapturedTensors) {
  const Tensor x = tracked(0.5, -1);
  const Tensor weight = tracked(2, 3);
  const Tensor derived = weight * x;  // Captured, and itself dependent on both.
  int calls = 0;
  const TensorFunction layer = [&](const List& in) {
    ++calls;
    return List{tanh(in[0] * weight) * derived, sin(in[0]) * x, weight};
  };
  const TensorFunction nested = [&](const List& in) { return checkpoint(layer, {in[0] * 1}); };
  const auto derivatives = [&](const List& y) {
    const Tensor loss = sum(y[0] * y[1] + y[2]);
    List result = grad(loss, {x, weight});
    result.push_back(grad(sum(result[0] * result[1]), x));
    result.push_back(jvp(loss, weight, ones_like(weight)));
    return result;
  };
  const List want = derivatives(layer({x}));
  for (const TensorFunction& function : {layer, nested}) {
    calls = 0;
    const List outputs = checkpoint(function, {x});
    EXPECT_EQ(calls, 1);
    const List got = derivatives(outputs);
    EXPECT_GT(calls, 1);
    for (std::size_t i = 0; i < want.size(); ++i) EXPECT_TRUE(tight(got[i], want[i])) << i;
  }
}

TEST(Checkpoint, GivesGradientsToTracedTensors) {
  const Tensor x = filled({1}, 2);
  const Tensor captured = filled({1}, 3);
  const Trace trace;
  const Tensor y = checkpoint([&](const List& in) { return List{in[0] * captured}; }, {x})[0];
  EXPECT_TRUE(exact(grad(y, x), {3}));
  EXPECT_TRUE(exact(grad(y, captured), {2}));
}

TEST(Checkpoint, KeepsNothingFromInside) {
  static double values[] = {2, 3};
  int alive = 0;
  const auto function = [&](const List& in) {
    ++alive;
    return List{in[0] * from_memory(values, {2}, {}, [&alive] { --alive; })};
  };
  const Tensor x = tracked(1, 1);
  const Tensor y = checkpoint(function, {x})[0];
  EXPECT_EQ(alive, 0);
  sum(y).backward();
  EXPECT_TRUE(exact(*x.grad(), {2, 3}));
}

TEST(Checkpoint, AValueThatLeavesByASideEffectKeepsItsHistory) {
  const Tensor x = tracked(1, 2);
  Tensor penalty;
  const auto function = [&](const List& in) {
    penalty = sum(in[0] * in[0]);
    return List{in[0] * 10};
  };
  const Tensor y = checkpoint(function, {x})[0];
  EXPECT_TRUE(exact(grad(sum(y) + penalty, x), {12, 14}));
}

TEST(Checkpoint, DrawsTheSameRandomNumbersAgain) {
  Rng rng(3);
  Rng twin(3);
  const TensorFunction noisy = [&](const List& in) {
    return List{in[0] * uniform(rng, {2}, DType::kFloat64)};
  };
  const Tensor x = tracked(1, 1);
  const Tensor y = checkpoint([&](const List& in) { return noisy(checkpoint(noisy, in)); }, {x})[0];
  EXPECT_TRUE(exact(grad(sum(y), x), y));

  // Recomputing drew nothing new.
  twin.next_key();
  twin.next_key();
  EXPECT_TRUE(exact(uniform(rng, {4}), uniform(twin, {4})));
}

TEST(Checkpoint, RefusesAFunctionThatHasChanged) {
  const Tensor x = tracked(1, 2);
  Tensor shift = ones({2}, DType::kFloat64);
  const TensorFunction function = [&](const List& in) { return List{exp(in[0] + shift)}; };

  const Tensor first = sum(checkpoint(function, {x})[0]);
  shift += 1;
  EXPECT_ERROR(first.backward(), ContextError, "changed in place");

  const Tensor second = sum(checkpoint(function, {x})[0]);
  shift = zeros({2}, DType::kFloat64);
  EXPECT_ERROR(second.backward(), ContextError, "other tensors");

  shift = x * 2;
  const Tensor third = sum(checkpoint(function, {x})[0]);
  shift = shift.detach();  // The same values, through which no gradient would pass.
  EXPECT_ERROR(third.backward(), ContextError, "other tensors");
}

TEST(Checkpoint, ALongChainIsReleasedWithoutRecursion) {
  const Tensor x = tracked(0, 0);
  Tensor y = x;
  for (int i = 0; i < 50'000; ++i)
    y = checkpoint([](const List& in) { return List{in[0] + 1}; }, {y})[0];
  EXPECT_TRUE(exact(y, {50'000, 50'000}));
}

}  // namespace
}  // namespace nybble::testing
