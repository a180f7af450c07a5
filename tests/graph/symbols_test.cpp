#include <thread>

#include "backends/backend.h"
#include "nybble/nybble.h"
#include "support/compare.h"
#include "support/data.h"
#include "support/errors.h"
#include "support/reference.h"
#include "support/targets.h"

namespace nybble::testing {
namespace {

using ::testing::ElementsAre;

NYBBLE_TARGET_SUITE(SymbolsOnDevices);

// G-51
TEST_P(SymbolsOnDevices, AttentionWithAnOutputProjection) {
  const Index batch = full_or(32, 1);
  const Shape heads = {batch, 128, 8, 64};
  GraphBuilder builder;
  const auto symbol = [&](const char* name, const Shape& shape) {
    return builder.symbol(name, shape, DType::kFloat32, target_device());
  };
  const Tensor q = symbol("q", heads);
  const Tensor k = symbol("k", heads);
  const Tensor v = symbol("v", heads);
  const Tensor w = symbol("w", {512, 512});
  const Tensor bias = symbol("bias", {512});
  const Tensor y = symbol("y", {batch, 128, 512});
  const Tensor mixed = symbol("mixed", heads);
  const Tensor peak = builder.define("peak", max(mixed));  // Before what it needs.
  const ProjectedAttention result = projected_attention(q, k, v, {w, bias});  // With no mask.
  builder.define(y, result.output);
  builder.define(mixed, result.heads);
  const Graph graph = builder.compile();
  EXPECT_THAT(graph.info().inputs, ElementsAre("q", "k", "v", "w", "bias"));
  EXPECT_THAT(graph.info().outputs, ElementsAre("y", "peak"));

  Rng rng(1);
  for (const Tensor& input : {q, k, v, w, bias})
    assign(graph.buffer(input), uniform(rng, input.shape(), DType::kFloat32, target_device()));
  const Tensor got = graph.buffer(y);
  const std::uint64_t before = cpu_allocations();
  graph.run();
  EXPECT_EQ(cpu_allocations(), before);

  const auto in = [&](const char* name) { return graph.buffer(name); };
  const LinearOptions options{.bias = in("bias")};
  const ProjectedAttention eager =
      projected_attention(in("q"), in("k"), in("v"), {in("w"), in("bias")});
  EXPECT_TRUE(array_equal(got, eager.output));
  EXPECT_TRUE(same_bits(graph.buffer(peak), max(eager.heads)));
  const auto last = [&](const Tensor& x) { return slice(x, 0, batch - 1, batch); };
  const Tensor want = reference::attention(last(in("q")), last(in("k")), last(in("v")));
  EXPECT_TRUE(within_rel(last(got),
                         reference::linear(reshape(want, {1, 128, 512}), in("w"), options), 2e-3));
}

TEST(Symbols, OutputsChooseWhatRunsAndWhatMustBeBound) {
  GraphBuilder builder;
  const Tensor x = builder.symbol("x", {2});
  const Tensor other = builder.symbol("other", {2});
  const Tensor square = builder.define("square", x * x);
  const Tensor total = builder.define("total", square + other);

  const Graph first = builder.compile({square});
  EXPECT_EQ(first.info().kernels, 1);
  const Tensor values = counting({2}, 2);
  first.bind(x, values);
  const Tensor result = first.buffer("square");
  first.run();
  EXPECT_TRUE(exact(result, {4, 9}));
  values += 1;
  first.run();
  EXPECT_TRUE(exact(result, {9, 16}));
  EXPECT_ERROR(first.buffer(total), ValueError, "not the symbol of an input (x, other)");

  const Graph both = builder.compile({total, square});
  both.bind("x", values);
  EXPECT_ERROR(both.run(), ValueError, "the symbol 'other' is unbound");
  EXPECT_TRUE(exact(concatenate(both({values, ones({2})})), {10, 17, 9, 16}));
  both.bind(other, both.buffer(total));
  EXPECT_ERROR(both.run(), ValueError, "shares memory");
}

TEST(Symbols, HaveDerivativesAndFormats) {
  RandomData random;
  const Tensor weight = quantize(random.normal({4, 32}), "q8_0");
  GraphBuilder builder;
  const Tensor x = builder.symbol("x", {1, 32});
  x.set_requires_grad(true);
  const Tensor y = builder.define("y", linear(x, builder.symbol_like("w", weight)));
  const Graph graph = builder.compile({builder.define("twice", 2 * grad(sum(y), x))});
  EXPECT_TRUE(within_abs(graph({zeros({1, 32}), weight})[0][0], 2 * sum(weight, 0), 1e-5));

  const Tensor early = builder.symbol("early", {1, 32});
  exp(early);
  EXPECT_ERROR(builder.define(early, x * 2), ContextError, "define it first");
}

TEST(Symbols, InPlaceUpdatesKeepTheirOrder) {
  GraphBuilder builder;
  const Tensor x = builder.symbol("x", {1});
  const Tensor late = builder.symbol("late", {1});
  const Tensor y = builder.define("y", x + late);
  x *= 10;
  builder.define(late, full({1}, 2.0));
  const Tensor value = ones({1});
  EXPECT_TRUE(exact(builder.compile({y})({value})[0], {3}));
  EXPECT_TRUE(exact(value, {10}));
}

TEST(Symbols, ACycleIsNamed) {
  GraphBuilder builder;
  const Tensor a = builder.symbol("a", {2});
  const Tensor b = builder.define("b", exp(a));
  builder.define("outside", b + 1);
  builder.define(a, b * builder.symbol("x", {2}));
  EXPECT_THAT([&] { builder.compile(); },
              ::testing::ThrowsMessage<ValueError>(
                  ::testing::ContainsRegex("'[ab]' needs '[ab]', which needs '[ab]'; ")));

  GraphBuilder loop;
  const Tensor self = loop.symbol("self", {});
  loop.define(self, self);
  EXPECT_ERROR(loop.compile(), ValueError, "'self' needs 'self'");
}

TEST(Symbols, RefuseBadDeclarations) {
  GraphBuilder builder;
  EXPECT_ERROR(builder.compile(), ValueError, "no output");
  const Tensor x = builder.symbol("x", {2});
  const Tensor y = builder.symbol("y", {2});
  EXPECT_ERROR(builder.symbol("x", {2}), ValueError, "'x' is taken");
  EXPECT_ERROR(builder.symbol("", {2}), ValueError, "empty");
  EXPECT_ERROR(builder.symbol("z", {-1}), ShapeError, "symbol");
  EXPECT_ERROR(builder.compile({y}), ValueError, "'y' is unbound");
  EXPECT_ERROR(builder.define(y, sum(x)), ShapeError, "'y' has shape []; expected [2]");
  EXPECT_ERROR(builder.define(x + 1, x), ValueError, "named symbols");
  EXPECT_ERROR(assign(ones({2}), x), ContextError, "declare it as a symbol");
  builder.define(y, x + 1);
  EXPECT_ERROR(builder.define(y, x), ValueError, "already");

  std::thread([&] { EXPECT_ERROR(x + 1, ContextError, "another thread"); }).join();
  GraphBuilder other;
  EXPECT_ERROR(x + other.symbol("x", {2}), ContextError, "two graphs");
  EXPECT_ERROR(other.define("y", x), ContextError, "two graphs");

  const Graph graph = builder.compile();
  EXPECT_ERROR(graph.bind(x, zeros({3})), ShapeError, "'x' has shape [3]; expected [2]");
  EXPECT_ERROR(graph.bind(y, zeros({2})), ValueError, "'y' is not an input");
  EXPECT_ERROR(graph.buffer("z"), ValueError, "'z' is not an input (x) or an output (y)");
}

}  // namespace
}  // namespace nybble::testing
