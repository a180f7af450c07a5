// A compiled training step of a small transformer.

#include <algorithm>

#include "backends/backend.h"
#include "nybble/nybble.h"
#include "support/compare.h"
#include "support/data.h"
#include "support/targets.h"

namespace nybble::testing {
namespace {

constexpr Index kBatch = 2;
constexpr Index kLength = 24;
constexpr Index kHeads = 4;
constexpr Index kHeadSize = 8;
constexpr Index kWidth = kHeads * kHeadSize;
constexpr Index kVocabulary = 50;

// Two Llama-like layers with grouped heads, dropout and tied embeddings, trained by Adam.
class Trainer {
 public:
  explicit Trainer(bool recomputes)
      : recomputes_(recomputes), table_(parameter({kVocabulary, kWidth})) {
    for (Layer& layer : layers_) {
      layer = {parameter({kWidth}),
               parameter({kWidth, kWidth}),
               parameter({kWidth / 2, kWidth}),
               parameter({kWidth / 2, kWidth}),
               parameter({kWidth, kWidth}),
               parameter({3 * kWidth, kWidth}),
               parameter({3 * kWidth, kWidth}),
               parameter({kWidth, 3 * kWidth})};
    }
  }

  Tensor step(const Tensor& tokens) {
    for (const Tensor& p : parameters_) p.set_grad({});
    const Tensor result = loss(tokens);
    result.backward();

    const NoGrad unrecorded;
    steps_ += 1;
    for (std::size_t i = 0; i < parameters_.size(); ++i) {
      const Tensor g = *parameters_[i].grad();
      means_[i] += 0.1 * (g - means_[i]);
      squares_[i] *= 0.99;
      squares_[i] += 0.01 * g * g;
      parameters_[i] -= 0.01 * means_[i] / (1 - power(0.9, steps_)) /
                        (sqrt(squares_[i] / (1 - power(0.99, steps_))) + 1e-8);
    }
    return result.detach();
  }

  std::vector<Tensor> state() const {
    std::vector<Tensor> all = {steps_};
    for (const auto* list : {&parameters_, &means_, &squares_})
      all.insert(all.end(), list->begin(), list->end());
    return all;
  }

  Graph compiled(const Tensor& tokens) {
    return compile([this](const std::vector<Tensor>& x) { return std::vector{step(x[0])}; },
                   {tokens}, {.state = state(), .rngs = {&rng_}});
  }

 private:
  struct Layer {
    Tensor norm, q, k, v, out, gate, up, down;
  };

  Tensor parameter(const Shape& shape) {
    means_.push_back(filled(shape, 0));
    squares_.push_back(filled(shape, 0));
    return parameters_.emplace_back(
        variable(normal(rng_, shape, DType::kFloat32, target_device()) * 0.1));
  }

  Tensor apply(const Layer& layer, const Tensor& x) {
    const Tensor h = rms_norm(x, layer.norm);
    const auto heads = [&](const Tensor& w) {
      return reshape(linear(h, w), {kBatch, kLength, -1, kHeadSize});
    };
    const Tensor positions = counting({kLength}, 0, DType::kInt64);
    const Tensor mixed = attention(rope(heads(layer.q), positions), rope(heads(layer.k), positions),
                                   heads(layer.v), {.causal = true});
    const Tensor y = x + linear(reshape(mixed, x.shape()), layer.out);
    const Tensor g = rms_norm(y);
    const Tensor z = linear(swiglu(linear(g, layer.gate), linear(g, layer.up)), layer.down);
    return y + where(bernoulli(rng_, 0.9, z.shape(), z.device()), z / 0.9, 0);
  }

  Tensor loss(const Tensor& tokens) {
    Tensor x = embedding(table_, slice(tokens, 1, 0, kLength));
    for (const Layer& layer : layers_) {
      const auto body = [&](const std::vector<Tensor>& in) {
        return std::vector{apply(layer, in[0])};
      };
      x = recomputes_ ? checkpoint(body, {x})[0] : body({x})[0];
    }
    const Tensor targets = reshape(slice(tokens, 1, 1, kLength + 1), {kBatch, kLength, 1});
    return -mean(take_along_axis(log_softmax(linear(rms_norm(x), table_)), targets, -1));
  }

  bool recomputes_;
  Rng rng_{3};
  std::vector<Tensor> parameters_, means_, squares_;
  Tensor steps_ = filled({}, 0);
  Tensor table_;
  std::array<Layer, 2> layers_;
};

Tensor next_batch(RandomData& random) { return random.integers({kBatch, kLength + 1}, 0, 9); }

class CompiledTraining : public ::testing::TestWithParam<std::tuple<Target, bool>> {
 protected:
  static bool recomputes() { return std::get<1>(GetParam()); }

 private:
  ScopedTarget use_{std::get<0>(GetParam())};
};

TEST_P(CompiledTraining, GivesTheEagerBits) {
  RandomData random;
  Trainer eager(recomputes());
  Trainer trainer(recomputes());
  const Graph graph = trainer.compiled(next_batch(random));
  const Stream stream(target_device());

  std::vector<float> losses;
  for (int i = 0; i < 6; ++i) {
    const Tensor tokens = next_batch(random);
    const Tensor want = eager.step(tokens);
    std::optional<StreamScope> scope;
    if (i % 3 != 0) scope.emplace(stream);
    ASSERT_TRUE(same_bits(graph({tokens})[0], want)) << "step " << i;
    losses.push_back(want.item<float>());
  }
  EXPECT_LT(losses.back(), losses.front() - 0.2);
  const std::vector<Tensor> got = trainer.state();
  const std::vector<Tensor> want = eager.state();
  for (std::size_t i = 0; i < got.size(); ++i) EXPECT_TRUE(same_bits(got[i], want[i])) << i;
}

TEST_P(CompiledTraining, HasAnArenaWithinATenthOfThePeakAndAllocatesNoTensor) {
  RandomData random;
  Trainer trainer(recomputes());
  const Tensor tokens = next_batch(random);
  const Graph graph = trainer.compiled(tokens);
  const GraphInfo& info = graph.info();
  RecordProperty("arena_bytes", std::to_string(info.arena_bytes));
  RecordProperty("peak_live_bytes", std::to_string(info.peak_live_bytes));
  RecordProperty("constant_bytes", std::to_string(info.constant_bytes));
  RecordProperty("kernels", std::to_string(info.kernels));
  EXPECT_GE(info.arena_bytes, info.peak_live_bytes);
  EXPECT_LE(info.arena_bytes, info.peak_live_bytes * 11 / 10);
  EXPECT_LT(info.constant_bytes, info.arena_bytes / 10);  // Little is kept outside it.

  if (target_device() != Device()) return;  // Only the CPU's buffers are counted.
  const std::uint64_t before = cpu_allocations();
  Tensor loss;
  for (int i = 0; i < 3; ++i) loss = graph({tokens})[0];
  EXPECT_EQ(cpu_allocations(), before);
  trainer.step(tokens);
  EXPECT_GT(cpu_allocations(), before + 100);
}

INSTANTIATE_TEST_SUITE_P(, CompiledTraining,
                         ::testing::Combine(::testing::ValuesIn(available_targets()),
                                            ::testing::Bool()),
                         [](const auto& row) {
                           return std::get<0>(row.param).name() +
                                  (std::get<1>(row.param) ? "_recomputing" : "");
                         });

}  // namespace
}  // namespace nybble::testing
