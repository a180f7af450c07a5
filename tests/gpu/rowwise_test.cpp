// The row kernels at the edges of their teams and pieces, against the CPU in float64.

#include <cmath>
#include <functional>

#include <gtest/gtest.h>

#include "gpu/gpu_suite.h"
#include "nybble/nybble.h"
#include "support/compare.h"
#include "support/data.h"

namespace nybble::testing {
namespace {

using Inputs = std::vector<Tensor>;
using Function = std::function<Tensor(const Inputs&)>;

const struct {
  const char* why;
  Shape shape;
} kCases[] = {
    {"a lane a row, over two workgroups", {300, 3}},
    {"teams of two, with a ragged quad", {131, 17}},
    {"a last workgroup that is partly idle", {35, 128}},
    {"the longest row of one piece", {2, 8192}},
    {"a last piece of one column", {3, 8193}},
};

// The value of `f`, and its gradient for each input.
Inputs results_on(Device device, DType dtype, const Function& f, Inputs inputs) {
  for (Tensor& x : inputs) x = variable(x.cast(dtype).to(device));
  const Tensor y = f(inputs);
  Inputs results = vjp(y, inputs, RandomData(3).normal(y.shape()).cast(dtype).to(device));
  results.push_back(y);
  return results;
}

void expect_float64_results(const Function& f, const Inputs& inputs) {
  const Inputs want = results_on("cpu", DType::kFloat64, f, inputs);
  const Inputs got = results_on(gpu(), DType::kFloat32, f, inputs);
  const Inputs again = results_on(gpu(), DType::kFloat32, f, inputs);
  for (std::size_t i = 0; i < want.size(); ++i) {
    EXPECT_TRUE(tight(got[i], want[i])) << i;
    EXPECT_TRUE(same_bits(again[i], got[i])) << i;
  }
}

NYBBLE_GPU_SUITE(GpuRows);

TEST_P(GpuRows, MatchTheCpuWithTheirGradients) {
  RandomData random;
  for (const auto& [why, shape] : kCases) {
    SCOPED_TRACE(why);
    const Tensor x = random.normal(shape) * 3 + 5;
    const Tensor gain = random.normal({shape[1]});
    const Tensor targets = with_element(random.integers({shape[0]}, 0, shape[1] - 1), 1, -100);
    expect_float64_results([](const Inputs& in) { return rms_norm(in[0], in[1]); }, {x, gain});
    expect_float64_results([](const Inputs& in) { return layer_norm(in[0], in[1], in[2]); },
                           {x, gain, -gain});
    expect_float64_results([](const Inputs& in) { return softmax(in[0]); }, {x});
    expect_float64_results(
        [&](const Inputs& in) {
          return cross_entropy(in[0], targets.to(in[0].device()), {Reduction::kNone});
        },
        {x});
  }
}

TEST_P(GpuRows, NoRowsGiveTheWeightAZeroGradient) {
  const Tensor weight = variable(ones({3}).to(gpu()));
  const Tensor x = zeros({0, 3}).to(gpu());
  EXPECT_TRUE(exact(vjp(rms_norm(x, weight), weight, x), {0, 0, 0}));
}

// It has more pieces than a team has lanes, and each is longer than the least.
TEST_P(GpuRows, ServeAVeryLongRow) {
  const Tensor x = RandomData().uniform({(1 << 23) + 4}, -1, 3);
  const Tensor y = layer_norm(x.to(gpu()), x.to(gpu()), x.to(gpu()));
  EXPECT_TRUE(tight(y, layer_norm(x, x, x)));
}

TEST_P(GpuRows, ARowDoesNotDependOnItsPlace) {
  for (const Index columns : {20, 21}) {
    const Tensor x = RandomData().normal({200, columns}).to(gpu());
    EXPECT_TRUE(same_bits(softmax(x[157]), softmax(x)[157]));
    EXPECT_TRUE(same_bits(layer_norm(x[157]), layer_norm(x)[157]));
  }
}

TEST_P(GpuRows, SoftmaxMeetsSpecialValuesInAnyPiece) {
  const Tensor hidden = filled({20'000}, -HUGE_VAL);
  const Tensor one_seen = with_element(hidden, 19'999, -3e38);
  for (const Tensor& x : {hidden, one_seen, with_element(one_seen, 9000, NAN),
                          with_element(one_seen, 9000, HUGE_VAL)}) {
    EXPECT_TRUE(same_bits(softmax(x.to(gpu())), softmax(x)));
  }
}

}  // namespace
}  // namespace nybble::testing
