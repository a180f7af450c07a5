#include <sstream>
#include <thread>

#include "backends/backend.h"
#include "nybble/nybble.h"
#include "support/compare.h"
#include "support/data.h"
#include "support/errors.h"
#include "support/targets.h"

namespace nybble::testing {
namespace {

using List = std::vector<Tensor>;

Graph compile_one(const std::function<Tensor(const Tensor&)>& function, const Tensor& example,
                  const CompileOptions& options = {}) {
  return compile([&](const List& x) { return List{function(x[0])}; }, {example}, options);
}

Tensor twice(const Tensor& x) { return x * 2; }

NYBBLE_TARGET_SUITE(CompileOnDevices);

TEST_P(CompileOnDevices, RoundsStochasticallyAnewAtEachRun) {
  const Tensor x = RandomData().normal({4, 64});
  const auto round = [](const Tensor& in) { return quantize(in, "nvfp4", {.stochastic = true}); };
  const Graph graph = compile_one(round, x, {.rngs = {&default_rng()}});
  default_rng().seed(3);
  const List want = {round(x), round(x)};
  EXPECT_FALSE(same_bits(want[0], want[1]));
  default_rng().seed(3);
  for (const Tensor& each : want) EXPECT_TRUE(same_bits(graph({x})[0], each));
}

TEST(Compile, CutsNoGradientThroughStateBuffersOrWrites) {
  const Tensor x = variable(ones({3}));
  const Tensor total = zeros({3});
  EXPECT_ERROR(compile_one([&](const Tensor& in) { return total += in; }, x, {.state = {total}}),
               ContextError, "cannot take a tracked value");
  EXPECT_FALSE(total.requires_grad());

  const Graph doubled = compile_one(twice, x);
  doubled.bind("input0", x);
  doubled.run();
  EXPECT_ERROR(grad(sum(doubled.buffer("output0") + x), x), ContextError, "no derivative");

  const Graph adds = compile([](const List& in) { return List{in[0] += in[1]}; }, {total, total});
  EXPECT_ERROR(adds({total, x}), ContextError, "is tracked that was not");
  EXPECT_ERROR(adds({x, total}), ContextError, "is tracked that was not");

  const Tensor frozen = ones({3});
  const Graph scales =
      compile_one([&](const Tensor& in) { return in * frozen; }, total, {.state = {frozen}});
  frozen.set_requires_grad(true);
  EXPECT_ERROR(grad(sum(scales({total})[0] + frozen), frozen), ContextError, "no derivative");

  const Graph unrecorded = [&] {
    const NoGrad off;
    return compile_one(twice, x);
  }();
  EXPECT_ERROR(grad(sum(unrecorded({x})[0] + x), x), ContextError, "no derivative");
}

TEST(Compile, LeavesACacheFromOutsideWhole) {
  KvCache cache;
  const Tensor full = ones({1, 16, 1, 4});
  const Tensor q = ones({1, 1, 1, 4});
  cache.append(full, full);
  const auto step = [&](const Tensor& in) {
    cache.append(in, in);
    return attention(in, cache);
  };
  EXPECT_ERROR(compile_one(step, q), ContextError, "a cache from outside");
  GraphBuilder builder;
  EXPECT_ERROR(step(builder.symbol_like("q", q)), ContextError, "a cache from outside");
  EXPECT_TRUE(exact(attention(q, cache), q));
}

TEST(Compile, DropsDeadStepsFoldsConstantsAndPrints) {
  const Tensor w = counting({3}, 1);
  const Tensor total = zeros({3, 2});
  const Graph graph = compile_one(
      [&](const Tensor& x) {
        exp(x);
        const Tensor y = transpose(x * (w * w + 1));
        total += y;
        return -y[1];
      },
      zeros({2, 3}), {.state = {total}});
  std::ostringstream text;
  text << graph;
  EXPECT_EQ(text.str(),
            "graph with an arena of 64 bytes {\n"
            "  input input0: float32[2, 3]\n"
            "  constant c0: float32[3]\n"
            "  state s0: float32[3, 2], updated\n"
            "  t0: float32[2, 3] = multiply(input0[2, 3], c0[3])  @0\n"
            "  s0[3, 2] <- in-place operation(s0[3, 2], t0[3, 2] by [1, 3])\n"
            "  output0: float32[2] = negative(t0[2] by [3] from 4)\n"
            "  output output0: float32[2]\n"
            "}");
  EXPECT_EQ(graph.info().kernels, 3);
  EXPECT_EQ(graph.info().constant_bytes, 12);
  EXPECT_TRUE(exact(total, {0, 0, 0, 0, 0, 0}));
  EXPECT_TRUE(exact(graph({counting({2, 3})})[0], {-5, -20}));
  EXPECT_TRUE(exact(total, {0, 6, 5, 20, 20, 50}));
}

TEST(Compile, ReusesMemoryByLifetime) {
  const Graph graph = compile_one(
      [](Tensor x) {
        for (int i = 0; i < 5000; ++i) x = x + 1;
        return x;
      },
      zeros({256}));
  EXPECT_EQ(graph.info().arena_bytes, 2048);
  EXPECT_EQ(graph.info().peak_live_bytes, 2048);
  EXPECT_TRUE(exact(graph({counting({256})})[0], counting({256}, 5000)));
}

TEST_P(CompileOnDevices, FillsLargeConstantsInTheArena) {
  const Graph graph = compile_one(
      [](const Tensor& x) {
        const Tensor sums = ones({1000}, DType::kFloat32, x.device());
        EXPECT_EQ(sum(sums).item<float>(), 1000);
        sums[Slice{0, 2}] += x;
        return sum(sums);
      },
      filled({2}, 0));
  EXPECT_LT(graph.info().constant_bytes, 100);
  for (int i = 0; i < 2; ++i) EXPECT_TRUE(exact(graph({counting({2}, 3)})[0], {1007}));
}

TEST_P(CompileOnDevices, SeesEachStateOfATensorThatItChanges) {
  const auto function = [](const List& x) {
    const Tensor c = counting({2}, 1);
    const Tensor first = x[0] * c;
    c += 10;
    const Tensor second = x[0] * c;
    c += first;
    const Tensor kept = c.copy();
    c *= 2;
    return List{first, second, kept, c};
  };
  const Graph graph = compile(function, {filled({2}, 0)});
  for (int i = 0; i < 2; ++i) {
    const List y = graph({counting({2}, 3)});
    EXPECT_TRUE(exact(concatenate(y), {3, 8, 33, 48, 14, 20, 28, 40}));
  }
}

TEST_P(CompileOnDevices, ResultsAreTheCallersOwn) {
  const Tensor constant = counting({2});
  const auto function = [&](const List& x) {
    const Tensor y = x[0] + 1;
    return List{y, y, x[0], constant, broadcast_to(y[0], {2}), filled({0, 2}, 0)};
  };
  const Graph graph = compile(function, {filled({2}, 0)});
  std::vector<List> kept(4);
  for (int i = 0; i < 4; ++i) kept[i] = graph({filled({2}, i)});
  for (int i = 0; i < 4; ++i) {
    const double v = i;
    kept[i][0] += 100;
    kept[i][3] += 100;
    EXPECT_EQ(kept[i].back().shape(), (Shape{0, 2}));
    kept[i].pop_back();
    EXPECT_TRUE(exact(concatenate(kept[i]),
                      {v + 101, v + 101, v + 1, v + 1, v, v, 100, 101, v + 1, v + 1}));
  }
}

TEST(Compile, TakesItsResultBackWithoutAllocating) {
  const Graph graph = compile_one([](const Tensor& x) { return roll(x, 1) * 2; }, zeros({3}));
  Tensor x = counting({3}, 1);
  const std::uint64_t before = cpu_allocations();
  for (int i = 0; i < 4; ++i) x = graph({x})[0];
  EXPECT_EQ(cpu_allocations(), before);
  EXPECT_TRUE(exact(x, {48, 16, 32}));
}

TEST_P(CompileOnDevices, UpdatesArgumentsInAnyLayout) {
  const auto function = [](const List& x) { return List{sum(x[0] += x[1])}; };
  const Graph graph = compile(function, {filled({2}, 0), filled({2}, 0)});
  const Tensor m = counting({2, 2});
  EXPECT_TRUE(exact(graph({m[1], m[0]})[0], {6}));
  EXPECT_TRUE(exact(graph({transpose(m)[0], filled({2}, 1)})[0], {4}));
  EXPECT_TRUE(exact(m, {1, 1, 3, 4}));

  EXPECT_ERROR(graph({m[0], m[0]}), ValueError, "shares memory with 'input");
  EXPECT_ERROR(graph({broadcast_to(filled({}, 1), {2}), m[0]}), ValueError,
               "'input0' is read-only");
  EXPECT_ERROR(graph({variable(m[1]) * 1, m[0]}), ContextError, "recorded result");
}

TEST(Compile, AnUpdateIsSeenByBackward) {  // P-15
  const Tensor x = ones({2});
  const Graph graph = compile([&](const List&) { return List{x += 10}; }, {}, {.state = {x}});
  const Tensor loss = sum(x * variable(ones({2})));
  graph({});
  EXPECT_ERROR(loss.backward(), ContextError, "changed in place");
}

TEST(Compile, DrawsAnewAtEachRun) {
  const auto draw = [](Rng& rng) {
    uniform(rng, {3});  // Dead, but it moves the source on.
    return List{normal(rng, {5}), randint(rng, -3, 90, {4}), permutation(rng, 6),
                uniform(rng, {2}, DType::kFloat16)};
  };
  Rng eager(5);
  Rng rng(5);
  const Graph graph = compile([&](const List&) { return draw(rng); }, {}, {.rngs = {&rng}});
  const Graph outer = compile([&](const List&) { return graph({}); }, {}, {.rngs = {&rng}});
  for (const Graph& chosen : {graph, outer, graph}) {
    const List got = chosen({});
    const List want = draw(eager);
    for (std::size_t i = 0; i < got.size(); ++i) EXPECT_TRUE(same_bits(got[i], want[i]));
  }
  EXPECT_ERROR(compile([&](const List&) { return draw(rng); }, {}), ContextError, "not listed");
}

TEST_P(CompileOnDevices, InlinesAnotherGraph) {
  const Tensor calls = filled({}, 0);
  const Graph inner = compile_one([&](const Tensor& x) { return x * x + (calls += 1); },
                                  filled({2}, 0), {.state = {calls}});
  const auto function = [&](const Tensor& x) { return inner(inner({x}))[0]; };
  const Graph outer = compile_one(function, filled({2}, 0), {.state = {calls}});
  EXPECT_TRUE(exact(outer({counting({2}, 1)})[0], {6, 27}));
  EXPECT_TRUE(exact(calls, {2}));
  EXPECT_ERROR(compile_one(function, filled({2}, 0)), ContextError, "list it as state");
}

TEST_P(CompileOnDevices, TakesQuantizedInputsConstantsAndResults) {
  RandomData random;
  // One of each family, where compiling the shaders of them all would take long.
  for (const Format format : full_or(formats(), {"fp8_e4m3", "nvfp4", "palette4", "q4_0"})) {
    SCOPED_TRACE(format.name());
    const auto weight = [&] { return quantize(random.normal({16, 256}), format); };
    const Tensor constant = pack(weight());
    const auto function = [&](const List& x) {
      const Tensor made = quantize(x[0], format);
      return List{linear(x[0], x[1]), linear(x[0], constant), made,         x[1],
                  pack(x[1]),         linear(x[0], x[2]),     x[2].codes(), x[1] *= 2};
    };
    const Graph graph = compile(function, {filled({2, 256}, 0), weight(), pack(weight())});
    const List x = {random.normal({2, 256}), weight(), pack(weight())};
    const List want = function({x[0], x[1].copy(), x[2]});
    const List got = graph(x);
    for (std::size_t i = 0; i < got.size(); ++i) {
      EXPECT_EQ(got[i].format(), want[i].format()) << i;
      EXPECT_EQ(got[i].is_packed(), want[i].is_packed()) << i;
      EXPECT_TRUE(same_bits(got[i].dequantize(), want[i].dequantize())) << i;
    }
    EXPECT_TRUE(same_bits(x[1].dequantize(), want.back().dequantize()));
  }
}

TEST_P(CompileOnDevices, KeepsDelayedScalingAndBothCopies) {
  RandomData random;
  DelayedScaling eager("fp8_e4m3", {.device = target_device()});
  DelayedScaling scaling("fp8_e4m3", {.device = target_device()});
  const auto step = [](DelayedScaling& state, const Tensor& x) {
    Tensor q = state.quantize(x, /*columnwise=*/true);
    state.update();
    return q;
  };
  const Graph graph =
      compile_one([&](const Tensor& x) { return step(scaling, x); }, filled({4, 8}, 0),
                  {.state = {scaling.multiplier(), scaling.history()}});
  for (int i = 1; i < 4; ++i) {
    const Tensor x = random.normal({4, 8}) * i;
    const Tensor got = graph({x})[0];
    const Tensor want = step(eager, x);
    EXPECT_TRUE(same_bits(got.dequantize(), want.dequantize()));
    EXPECT_TRUE(same_bits(got.columnwise()->dequantize(), want.columnwise()->dequantize()));
  }
}

TEST(Compile, DifferentiatesInsideButNeverCutsAGradient) {  // P-14
  const Tensor w = variable(counting({2}, 1));
  const Tensor x = variable(counting({2}, 3));
  const Graph inside = compile_one([](const Tensor& v) { return grad(sum(v * v), v); }, x);
  EXPECT_TRUE(exact(inside({x})[0], {6, 8}));
  EXPECT_ERROR(sum(inside({x})[0] + x).backward(), ContextError, "a run has no derivative");

  const Graph captures = compile_one([&](const Tensor& v) { return v * w; }, zeros({2}));
  EXPECT_ERROR(grad(sum(captures({ones({2})})[0] + w), w), ContextError, "no derivative");
  const Graph untracked = compile_one(twice, zeros({2}));
  EXPECT_ERROR(grad(sum(untracked({x})[0] + x), x), ContextError, "no derivative");
  EXPECT_FALSE(untracked({x.detach()})[0].requires_grad());
  const NoGrad unrecorded;
  EXPECT_FALSE(captures({x})[0].requires_grad());
}

TEST_P(CompileOnDevices, ThreadsMayShareAGraph) {
  const Graph graph =
      compile_one([](const Tensor& x) { return (x + 1) * (x - 1); }, filled({500}, 0));
  std::vector<std::jthread> threads;
  for (int t = 2; t < 5; ++t) {
    threads.emplace_back([&graph, t] {
      const Stream stream(target_device());
      const Tensor x = filled({500}, t);
      for (int i = 0; i < 30; ++i) {
        std::optional<StreamScope> scope;
        if (i % 2 == 0) scope.emplace(stream);
        EXPECT_TRUE(array_equal(graph({x})[0], filled({500}, t * t - 1)));
      }
    });
  }
}

TEST(Compile, RefusesOtherInputs) {
  const Graph graph = compile_one(twice, zeros({2, 32}));
  EXPECT_ERROR(graph({zeros({3, 32})}), ShapeError, "'input0' has shape [3, 32]; expected [2, 32]");
  EXPECT_ERROR(graph({zeros({2, 32}, DType::kInt32)}), DTypeError, "int32; expected float32");
  EXPECT_ERROR(graph({quantize(zeros({2, 32}), "q4_0")}), FormatError, "is q4_0[2, 32]");
  EXPECT_ERROR(graph({}), ValueError, "got 0 inputs; expected 1");
  EXPECT_ERROR(graph({Tensor()}), ValueError, "undefined");
}

TEST(Compile, RefusesToReadValues) {
  const Tensor state = ones({});
  const std::function<void(const Tensor&)> readers[] = {
      [](const Tensor& x) { sum(x).item<float>(); },
      [](const Tensor& x) { x.data(); },
      [](const Tensor& x) { x[x > 0]; },
      [&](const Tensor&) { state.item<float>(); },
  };
  for (const auto& read : readers) {
    const auto function = [&](const Tensor& x) {
      read(x);
      return x;
    };
    EXPECT_ERROR(compile_one(function, ones({2}), {.state = {state}}), ContextError,
                 "no values until its graph runs");
  }
  EXPECT_EQ(state.item<float>(), 1);
}

TEST(Compile, RefusesHiddenState) {
  const Tensor w = ones({32});
  const auto with = [&](const std::function<Tensor(const Tensor&)>& f) {
    compile_one(f, ones({32}));
  };
  EXPECT_ERROR(with([&](const Tensor& x) { return w += x; }), ContextError, "list it as state");
  EXPECT_ERROR(with([&](const Tensor&) { return w += 1; }), ContextError, "list it as state");
  EXPECT_ERROR(with([&](const Tensor& x) { return set_data(w, x), x; }), ContextError, "set_data");
  EXPECT_ERROR(with([](const Tensor& x) { return compile_one(twice, x), x; }), ContextError,
               "inside another compile");
  const Tensor v = variable(w);
  v.set_grad(ones({32}));
  EXPECT_ERROR(with([&](const Tensor& x) { return sum(v * x).backward(), x; }), ContextError,
               "grad from before compile");
  EXPECT_TRUE(exact(w, ones({32})));

  const Graph folded = compile_one([&](const Tensor& x) { return x * (w + 1); }, ones({32}));
  const Graph reads =
      compile_one([&](const Tensor& x) { return x * w; }, ones({32}), {.state = {w}});
  w += 1;
  EXPECT_ERROR(folded({ones({32})}), ContextError, "constant of shape [32] has been changed");
  EXPECT_TRUE(exact(reads({ones({32})})[0], w));
  set_data(w, zeros({32}));
  EXPECT_ERROR(reads({ones({32})}), ContextError, "other storage");
}

TEST(Compile, ASymbolThatEscapesRaises) {
  Tensor escaped;
  compile_one([&](const Tensor& x) { return escaped = x + 1; }, ones({2}));
  EXPECT_ERROR(escaped + 1, ContextError, "left behind");
  EXPECT_ERROR(escaped.to_vector<float>(), ContextError, "left behind");
  std::ostringstream text;
  text << escaped;
  EXPECT_EQ(text.str(), "tensor(symbolic, shape=[2], dtype=float32)");
}

TEST(Compile, KeepsNoNamedSymbolAndIsNotChangedByDebugging) {
  const Tensor unread = ones({2});
  set_debug(true);
  named(zeros({2}), "symbol");
  const Graph graph = compile_one(
      [&](const Tensor& x) {
        named(unread, "known");
        return named(x + 1, "symbol");
      },
      ones({2}));
  unread += 1;
  const std::optional<Tensor> symbol = find_named("symbol");
  const std::optional<Tensor> known = find_named("known");
  set_debug(false);
  EXPECT_FALSE(symbol);
  EXPECT_TRUE(exact(known.value(), {1, 1}));
  EXPECT_TRUE(exact(graph({counting({2})})[0], {1, 2}));
}

TEST_P(CompileOnDevices, AKernelsErrorLeavesTheGraphUsable) {
  const Tensor table = counting({3, 2});
  const Graph graph =
      compile_one([&](const Tensor& i) { return table[i] + 1; }, filled({1}, 0, DType::kInt64));
  EXPECT_ERROR(graph({filled({1}, 7, DType::kInt64)}), IndexError, "index 7");
  EXPECT_TRUE(exact(graph({filled({1}, 2, DType::kInt64)})[0], {5, 6}));
}

}  // namespace
}  // namespace nybble::testing
