// What the recorded graph keeps, frees and refuses.

#include <cmath>
#include <thread>

#include "nybble/nybble.h"
#include "support/compare.h"
#include "support/data.h"
#include "support/errors.h"
#include "support/targets.h"

namespace nybble::testing {
namespace {

Tensor tracked(const std::vector<double>& values) {
  return variable(from_values(values, {std::ssize(values)}, DType::kFloat64));
}

// A tensor of two ones, which says when its storage is released.
Tensor watched(bool& released) {
  static double values[] = {1, 1};
  return from_memory(values, {2}, {}, [&released] { released = true; });
}

TEST(Graph, SavesOnlyWhatADerivativeReads) {
  const Tensor x = tracked({1, 2});
  bool added = false;
  bool multiplied = false;
  bool own_factor = false;
  Tensor y = x + watched(added);
  y = y * watched(multiplied);
  EXPECT_TRUE(added);
  EXPECT_FALSE(multiplied);

  // A constant's gradient is never wanted, so the other factor need not be kept.
  const Tensor z = variable(watched(own_factor)) * 2;
  EXPECT_TRUE(z.requires_grad());
  EXPECT_TRUE(own_factor);

  sum(y).backward();
  EXPECT_TRUE(multiplied);
}

TEST(Graph, BackwardFreesUnlessRetained) {
  const Tensor x = tracked({1, 2});
  const Tensor loss = sum(x * x);
  loss.backward({}, /*retain_graph=*/true);
  EXPECT_TRUE(exact(grad(loss, x), {2, 4}));
  loss.backward();
  EXPECT_ERROR(loss.backward(), ContextError, "retain_graph");
  EXPECT_TRUE(exact(*x.grad(), {4, 8}));
}

TEST(Graph, HasNoCycles) {
  bool released = false;
  {
    const Tensor x = variable(watched(released));
    const Tensor y = exp(x * x);
    const Tensor z = y * 1;
    z += z * y;
    z += checkpoint([](const auto& in) { return std::vector{sin(in[0])}; }, {z})[0];
    sum(grad(sum(y), x)).backward({}, true);
  }
  EXPECT_TRUE(released);
}

TEST(Graph, StoredGradientsHaveTheirOwnStorage) {
  const Tensor a = tracked({1, 2});
  const Tensor b = tracked({3, 4});
  sum(a + b).backward();
  *a.grad() *= 5;
  EXPECT_TRUE(exact(*a.grad(), {5, 5}));
  EXPECT_TRUE(exact(*b.grad(), {1, 1}));
  a.set_grad({});
  EXPECT_FALSE(a.grad());
  EXPECT_ERROR(a.set_grad(ones({3})), ShapeError, "[3]");
}

TEST(Graph, AFailedBackwardChangesNoGradient) {
  const Tensor a = tracked({1, 2});
  const Tensor b = tracked({3, 4});
  const Tensor factor = filled({2}, 2, DType::kFloat64);
  const Tensor loss = sum(a * factor) + sum(b);
  factor += 1;
  EXPECT_ERROR(loss.backward(), ContextError, "changed in place");
  EXPECT_FALSE(a.grad());
  EXPECT_FALSE(b.grad());
  EXPECT_TRUE(exact(grad(loss, b), {1, 1}));
}

TEST(Graph, AFailedAdditionToOneGradientChangesNoOther) {
  for (const int spoiled : {0, 1}) {
    const std::vector<Tensor> x = {tracked({1, 2}), tracked({3, 4})};
    // Nothing can be added to a symbol whose builder is gone.
    x[spoiled].set_grad(GraphBuilder().symbol("left", {2}, DType::kFloat64));
    x[1 - spoiled].set_grad(filled({2}, 5));
    EXPECT_ERROR(sum(x[0] + x[1]).backward(), ContextError, "left behind");
    EXPECT_TRUE(exact(x[1 - spoiled].grad().value(), {5, 5}));
  }
}

TEST(Graph, AnOrdinaryVariableCollectsGradientsFromAnyContext) {
  const Tensor w = tracked({1, 2});
  const Context first;
  const Context second;
  w.set_grad(first.constant(zeros({2})));
  for (const Context& context : {second, first}) {
    const Tensor x = context.variable(filled({2}, 3));
    sum(w * x).backward();
    EXPECT_TRUE(context.owns(*x.grad()));
    EXPECT_FALSE(context.owns(*w.grad()));
  }
  EXPECT_TRUE(exact(*w.grad(), {6, 6}));
}

TEST(Graph, SeesAChangeToSavedScales) {
  const Tensor w = quantize(counting({2, 32}), "int8");
  const Tensor loss = sum(linear(variable(filled({32}, 2)), w));
  *w.scales() *= 2;
  EXPECT_ERROR(loss.backward(), ContextError, "changed in place");
}

TEST(Graph, ANumberBeyondFloat16KeepsItsValueInDerivatives) {
  const auto pulled = [](double at, double cotangent, Tensor (*f)(const Tensor&)) {
    const Tensor x = variable(filled({1}, at, DType::kFloat16));
    return vjp(f(x), x, filled({1}, cotangent)).item<double>();
  };
  EXPECT_EQ(pulled(1, 1024, [](const Tensor& x) { return x / 0x1p17; }), 0x1p-7);
  EXPECT_EQ(pulled(1, 1024, [](const Tensor& x) { return 0x1p-30 * x; }), 0x1p-20);
  EXPECT_EQ(pulled(0.25, 0.25, [](const Tensor& x) { return x * 0x1p17; }), 0x1p15);
  EXPECT_EQ(pulled(1, 0.25, [](const Tensor& x) { return power(x, 0x1p17); }), 0x1p15);
  EXPECT_EQ(pulled(3000, 1, [](const Tensor& x) { return remainder(1e5, x); }), -33);
  EXPECT_NEAR(pulled(0, 1, [](const Tensor& x) { return power(1e5, x); }), std::log(1e5), 4e-3);
}

TEST(Graph, TheDeviationOfEqualValuesHasAZeroGradient) {
  const Tensor x = tracked({2, 2});
  EXPECT_TRUE(exact(grad(stddev(x), x), {0, 0}));
}

TEST(Graph, DifferentiatesByAnIntermediateResult) {
  const Tensor x = tracked({1, 2});
  const Tensor h = x * 3;
  const auto gradients = grad(sum(h * h + x), {h, x, h});
  EXPECT_TRUE(exact(gradients[0], {6, 12}));
  EXPECT_TRUE(exact(gradients[1], {19, 37}));
  EXPECT_TRUE(exact(gradients[2], {6, 12}));
}

TEST(Graph, ThreadsAccumulateIntoOneVariable) {
  const Tensor x = tracked({1, 2});
  std::vector<std::thread> workers(4);
  for (std::thread& worker : workers) {
    worker = std::thread([&x] {
      for (int i = 0; i < 100; ++i) sum(x * x).backward();
    });
  }
  for (std::thread& worker : workers) worker.join();
  EXPECT_TRUE(exact(*x.grad(), {800, 1600}));
}

TEST(Graph, ThreadsBuildTheirOwnOnSharedTensors) {
  const Tensor x = variable(counting({2, 32}));
  const Tensor result = x * x;
  const Tensor plain = filled({32}, 2);
  const Tensor packed = pack(quantize(counting({4, 32}), "q8_0"));
  const TensorFunction layer = [&](const std::vector<Tensor>& in) {
    return std::vector{linear(in[0] * result * plain, packed) + packed[{1, 0}]};
  };
  const auto derivatives = [&] {
    const Trace trace;
    const Tensor loss = sum(checkpoint(layer, {x})[0]);
    return concatenate({flatten(grad(loss, x)), grad(loss, plain)}).detach();
  };
  const Tensor want = derivatives();
  std::vector<std::thread> workers(4);
  for (std::thread& worker : workers) {
    worker = std::thread([&] {
      for (int i = 0; i < 20; ++i) EXPECT_TRUE(same_bits(derivatives(), want));
    });
  }
  for (std::thread& worker : workers) worker.join();
  EXPECT_FALSE(plain.requires_grad());
  EXPECT_FALSE(is_saved(plain));
}

TEST(Graph, RefusesWhatHasNoMeaning) {
  const Tensor x = tracked({1, 2});
  EXPECT_ERROR(variable(arange(3)), DTypeError, "int64");
  EXPECT_ERROR((x * x).backward(), ShapeError, "one element");
  EXPECT_ERROR(sum(x * std::complex(0.0, 1.0)).backward(), DTypeError, "complex");
  EXPECT_ERROR(sum(x.detach()).backward(), ContextError, "not tracked");
  EXPECT_ERROR((x * x).set_requires_grad(false), ContextError, "detach");
  EXPECT_ERROR(vjp(x * x, x, ones({3})), ShapeError, "[3]");
  EXPECT_ERROR(jvp(x * x, x, ones({2}, DType::kComplex64)), DTypeError, "complex64");
}

TEST(Graph, OpsWithoutADerivativeRaise) {
  const Tensor x = variable(filled({1, 1, 1, 2}, 1));
  KvCache cache;
  EXPECT_ERROR(cache.append(x, x), ContextError, "no derivative");
  EXPECT_EQ(cache.size(), 0);
  cache.append(x.detach(), x.detach());
  EXPECT_ERROR(sum(attention(x, cache)).backward(), ContextError, "no derivative");

  const Tensor scales = variable(filled({1}, 2));
  const Tensor q = from_codes("int8", {1, 2}, ones({2}, DType::kUInt8), {.scales = scales});
  EXPECT_ERROR(sum(q).backward(), ContextError, "from_codes");
}

TEST(Graph, AQuantizedVariableGetsAPlainGradient) {
  const Tensor w = variable(quantize(counting({2, 32}), "q8_0"));
  const Tensor x = variable(filled({32}, 2));
  sum(linear(x, w, {.activations = Activations::kInt8})).backward();
  EXPECT_FALSE(w.grad()->format());
  EXPECT_TRUE(exact(*w.grad(), filled({2, 32}, 2)));
  EXPECT_TRUE(exact(*x.grad(), sum(w.dequantize(), 0)));
}

TEST(InPlace, RecordsAStepOnAResult) {
  const Tensor x = tracked({1, 2});
  const Tensor y = x + 1;
  y *= y;
  y -= x;
  update(y, negative);
  EXPECT_TRUE(exact(y, {-3, -7}));
  EXPECT_TRUE(exact(grad(sum(y), x), {-3, -5}));

  assign(y, 0);
  EXPECT_TRUE(exact(grad(sum(y), x), {0, 0}));
}

TEST(InPlace, AcceptsEveryResultWithStorageOfItsOwn) {
  for (const DType dtype : {DType::kFloat32, DType::kFloat64}) {
    const Tensor a = variable(counting({2, 3, 3}, 0, dtype));
    const Tensor heads = expand_dims(a, 0);
    const std::vector<Tensor> results = {sum(a),
                                         prod(a, 1),
                                         max(a, {0, 2}),
                                         min(a, 0, true),
                                         sum(slice(a, 0, 0, 0), 0),
                                         logsumexp(a, 1),
                                         trace(a),
                                         softmax(a, 0),
                                         matmul(a, a[0]),
                                         matmul(a, a[{0, 0}]),
                                         linear(a, a[0]),
                                         einsum("ijk->ki", {a}),
                                         attention(heads, heads, heads)};
    for (std::size_t i = 0; i < results.size(); ++i) EXPECT_NO_THROW(results[i] += 1) << i;
    EXPECT_ERROR(einsum("ijj->ji", {a}) += 1, ContextError, "view");
  }

  const Tensor x = tracked({1, 2});
  const Tensor loss = sum(x);
  loss += sum(x * x);
  EXPECT_TRUE(exact(grad(loss, x), {3, 5}));
}

TEST(InPlace, MakesAnUntrackedTargetTracked) {
  const Tensor x = tracked({1, 2});
  const Tensor total = zeros({3, 2}, DType::kFloat64);
  total += x;
  total += x * x;
  EXPECT_TRUE(exact(grad(sum(total), x), {9, 15}));
}

TEST(InPlace, RefusesVariablesAndViews) {
  const Tensor x = tracked({1, 2});
  const Tensor y = x * 2;
  const Tensor plain = zeros({2}, DType::kFloat64);
  EXPECT_ERROR(x += 1, ContextError, "variable");
  EXPECT_ERROR(slice(y, 0, 0, 1) += 1, ContextError, "view");
  EXPECT_ERROR(reshape(plain, {2}) += x, ContextError, "view");
  EXPECT_TRUE(exact(x + y + plain, {3, 6}));

  const NoGrad step;
  x -= 0.5;
  EXPECT_TRUE(exact(x, {0.5, 1.5}));
  EXPECT_TRUE(x.requires_grad());
}

TEST(InPlace, AnOlderViewOfARecordedWriteCannotBeUsed) {
  const Tensor x = tracked({1, 2});
  for (const Tensor& base : {x * 2, zeros({2}, DType::kFloat64)}) {
    const Tensor view = slice(base, 0, 0, 1);
    const Tensor detached = base.detach();
    base += x;
    EXPECT_ERROR(view * 1, ContextError, "take the view again");
    EXPECT_TRUE(exact(detached * 1, base));
    EXPECT_TRUE(slice(base, 0, 0, 1).requires_grad());
  }
}

TEST(InPlace, AViewTakenUnderNoGradCannotHideAWrite) {
  const Tensor y = tracked({1, 2}) * 2;
  Tensor view;
  {
    const NoGrad scope;
    view = slice(y, 0, 0, 1);
  }
  EXPECT_ERROR(view *= 3, ContextError, "taken under no_grad");
  EXPECT_ERROR(assign(reshape(view, {}), 0), ContextError, "taken under no_grad");
  EXPECT_ERROR(assign(view, {arange(1)}, 0), ContextError, "taken under no_grad");
  const Graph triples = compile(
      [](const std::vector<Tensor>& in) { return std::vector{in[0] *= 3}; }, {view.detach()});
  EXPECT_ERROR(triples({view}), ContextError, "taken under no_grad");
  view.detach() += 1;
  EXPECT_TRUE(exact(y, {3, 4}));
}

TEST(InPlace, ReadsAnOverlappingOperandFirst) {
  const Tensor x = counting({40, 40});
  const Tensor want = x + transpose(x);
  x += transpose(x);
  EXPECT_TRUE(exact(x, want));
}

TEST(InPlace, LeavesTheTargetAloneOnAnError) {
  const Tensor x = counting({3}, 0, DType::kInt32);
  EXPECT_ERROR(x += 0.5, DTypeError, "float32");
  EXPECT_ERROR(x += ones({2, 3}, DType::kInt32), ShapeError, "[2, 3]");
  EXPECT_ERROR(assign(x, from_values({7, 1e20, 7}, {3})), ValueError, "int32");
  EXPECT_ERROR(update(x, nullptr), ValueError, "no function");
  EXPECT_ERROR(broadcast_to(x, {2, 3}) += 1, ValueError, "read-only");
  EXPECT_TRUE(exact(x, {0, 1, 2}));
}

TEST(InPlace, RequantizesAQuantizedTarget) {
  const Tensor q = quantize(counting({2, 32}), "int8");
  const Tensor packed = pack(q);
  const Tensor before = q.dequantize();
  q *= -2;
  EXPECT_EQ(q.format(), Format("int8"));
  EXPECT_TRUE(exact(q, before * -2));
  EXPECT_TRUE(exact(packed, before));
  EXPECT_ERROR(slice(q, 1, 0, 5) += 1, ValueError, "read-only");
  EXPECT_ERROR(packed += 1, ValueError, "packed");
}

}  // namespace
}  // namespace nybble::testing
