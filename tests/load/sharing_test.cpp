// Many threads on the same tensors and the same model, each of which must get what it gets alone.
// `scripts/test --races` runs these under ThreadSanitizer.

#include <functional>
#include <future>
#include <latch>
#include <set>

#include "lm/tiny_model.h"
#include "nybble/evaluate.h"
#include "nybble/finetune.h"
#include "nybble/nybble.h"
#include "support/model_sizes.h"

namespace nybble::testing {
namespace {

NYBBLE_SUITE_ON(Sharing, best_targets());

constexpr Index kCallers = 8;

using Job = std::function<Tensor()>;

// Starts them all at once. What one throws is thrown here.
void on_every_caller(const std::function<void(Index)>& work) {
  std::latch start(kCallers);
  std::vector<std::future<void>> callers;
  callers.reserve(kCallers);
  for (Index caller = 0; caller < kCallers; ++caller) {
    callers.push_back(std::async(std::launch::async, [&, caller] {
      start.arrive_and_wait();
      work(caller);
    }));
  }
  for (std::future<void>& caller : callers) caller.get();
}

// The threads go first, so that they also meet in whatever is made at its first use. Pairs of them
// start with the same job.
void expect_the_same_together(const std::vector<Job>& jobs) {
  const ScopedThreads pool(4);
  const Index count = std::ssize(jobs);
  std::vector<std::vector<Tensor>> results(kCallers, std::vector<Tensor>(count));
  on_every_caller([&](Index caller) {
    for (Index turn = 0; turn < count; ++turn) {
      const Index job = (caller / 2 + turn) % count;
      results[caller][job] = jobs[job]().to(Device());
    }
  });
  for (Index job = 0; job < count; ++job) {
    const Tensor alone = jobs[job]();
    for (const std::vector<Tensor>& got : results)
      EXPECT_TRUE(same_bits(got[job], alone)) << "job " << job;
  }
}

TEST_P(Sharing, OperationsOnTheSameTensors) {
  RandomData random;
  const Tensor x = random.normal({48, 256});
  const Tensor w = random.normal({512, 256});
  const Tensor packed = pack(quantize(w, "q4_0"));
  const Tensor heads = reshape(w, {1, 512, 4, 64});
  expect_the_same_together({
      [&] { return sum(exp(w) * w, 0); },
      [&] { return linear(x, packed, {.activations = Activations::kInt8}); },
      [&] { return linear(x[0], packed); },
      [&] { return matmul(x, transpose(w)); },
      [&] { return quantize(w, "nvfp4").dequantize(); },
      [&] { return quantize(x, "q4_k").codes(); },
      [&] { return attention(heads[{Slice{}, Slice{0, 32}}], heads, heads, {.causal = true}); },
      [&] { return sort(softmax(x)); },
      [&] { return load_bytes(save_bytes({{"w", packed}})).at("w").dequantize(); },
  });
}

TEST_P(Sharing, DerivativesGraphsAndStreams) {
  RandomData random;
  const Tensor x = random.normal({16, 64});
  const Tensor w = variable(random.normal({64, 64}));
  const auto loss = [&] { return sum(square(rms_norm(linear(x, w)) - x)); };
  const Tensor recorded = loss();
  const auto gate = [](const std::vector<Tensor>& in) { return std::vector{silu(in[0]) * in[0]}; };
  const Graph graph = compile(gate, {x});
  const Stream stream(target_device());
  expect_the_same_together({
      [&] { return grad(loss(), w); },
      [&] { return grad(recorded, w); },
      [&] { return jvp(recorded, w, ones_like(w)); },
      [&] { return graph({x})[0].copy(); },
      [&] { return compile(gate, {x})({x})[0]; },
      [&] {
        const StreamScope queued(stream);
        return tanh(matmul(x, transpose(x)));
      },
  });
}

TEST_P(Sharing, OneModel) {
  for (const TinyModel& tiny : {TinyModel::llama(), TinyModel::mixtral()}) {
    const TempFolder folder;
    tiny.write(folder);
    const std::string source = folder.path().string();
    const ModelOptions options{.format = "q8_0", .device = target_device()};
    const Model model = Model::load(source, options);
    const std::vector<Token> ids = random_tokens(24);
    const std::string text = "The quick brown fox, 12345 times over, jumps the lazy dog. 世界";
    expect_the_same_together({
        [&] { return tensor(model.tokenizer().encode(text)); },
        [&] { return model.logits(ids); },
        [&] {
          return tensor(Session(model).generate(text, {}, {.max_tokens = 4, .seed = 1}).tokens);
        },
        [&] { return tensor({evaluate(model, TextSource::string(text)).perplexity}); },
        [&] { return Model::load(source, options).logits(ids); },
    });
  }
}

TEST(SharingOnTheCpu, FineTuningBesideGenerating) {
  const TempFolder folder;
  TinyModel::llama().write(folder);
  const std::string source = folder.path().string();
  const auto data = folder.write("data.txt", "One sentence to learn, and then another one.");
  const Model model = Model::load(source);
  expect_the_same_together({
      [&] {
        const TempFolder output;
        return tensor(finetune(source, data, output.path(), {.steps = 2, .examples = 1}).losses);
      },
      [&] { return model.logits(random_tokens(24)); },
  });
}

TEST(SharingOnTheCpu, NoTwoDrawsOfOneSourceAreTheSame) {
  constexpr Index kDraws = 100;
  Rng rng(1);
  std::vector<Index> draws(kCallers * kDraws);
  on_every_caller([&](Index caller) {
    for (Index i = 0; i < kDraws; ++i)
      draws[caller * kDraws + i] = randint(rng, 0, Index{1} << 60, {}).item<Index>();
  });
  EXPECT_EQ(std::set(draws.begin(), draws.end()).size(), draws.size());
}

TEST(SharingOnTheCpu, TheThreadCountMayChangeUnderWork) {
  const ScopedThreads restore(threads());
  const Tensor w = RandomData().normal({256, 256});
  const Tensor alone = matmul(w, w);
  on_every_caller([&](Index caller) {
    for (int round = 0; round < 5; ++round) {
      set_threads(static_cast<int>(1 + (caller + round) % 5));
      EXPECT_TRUE(same_bits(matmul(w, w), alone));
    }
  });
}

}  // namespace
}  // namespace nybble::testing
