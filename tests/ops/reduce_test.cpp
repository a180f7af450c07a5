#include <algorithm>
#include <cmath>

#include "nybble/nybble.h"
#include "support/compare.h"
#include "support/data.h"
#include "support/errors.h"
#include "support/targets.h"

namespace nybble::testing {
namespace {

NYBBLE_TARGET_SUITE(Reductions);

TEST_P(Reductions, MatchPlainLoopsAcrossTiles) {
  const struct {
    const char* why;
    Shape shape;
  } kCases[] = {
      {"one value", {2, 1, 3}},       {"short odd rows", {50, 7, 1}},
      {"two rounds", {2, 20'001, 1}}, {"narrow columns", {2, 3001, 5}},
      {"ragged tiles", {2, 67, 300}}, {"three rounds", {1, 1100, 257}},
  };
  for (const auto& [why, shape] : kCases) {
    SCOPED_TRACE(why);
    const Tensor x = RandomData().integers(shape, -1000, 1000, DType::kInt32);
    const std::vector<double> values = x.to_vector<double>();
    std::vector<double> sums(shape[0] * shape[2], 0);
    std::vector<double> peaks(sums.size(), -INFINITY);
    for (Index i = 0; i < x.size(); ++i) {
      const Index out = i / (shape[1] * shape[2]) * shape[2] + i % shape[2];
      sums[out] += values[i];
      peaks[out] = std::max(peaks[out], values[i]);
    }
    for (const DType dtype : held_dtypes({DType::kInt32, DType::kFloat32, DType::kFloat64})) {
      EXPECT_TRUE(exact(sum(x.cast(dtype), 1), sums));
      EXPECT_TRUE(exact(max(x.cast(dtype), 1), peaks));
    }
  }
}

TEST_P(Reductions, LongSumsStayAccurate) {
  EXPECT_TRUE(within_rel(sum(filled({3'000'000}, 0.1)), {3'000'000 * double{0.1F}}, 1e-6));
  EXPECT_TRUE(exact(sum(filled({4096}, 1, DType::kBFloat16)), {4096}));
  EXPECT_TRUE(exact(mean(filled({100}, 60'000, DType::kFloat16)), {60'000}));
}

TEST_P(Reductions, NoBitDependsOnTheThreadCount) {
  const Tensor x = RandomData().normal({700, 333}) * 40;
  const auto run = [&](int count) {
    const ScopedThreads threads(count);
    return std::vector{sum(x), sum(x, 0), var(x, 1), sin(x), erf(transpose(x))};
  };
  const std::vector<Tensor> alone = run(1);
  for (const int count : {3, 8}) {
    const std::vector<Tensor> shared = run(count);
    for (std::size_t i = 0; i < alone.size(); ++i) EXPECT_TRUE(same_bits(shared[i], alone[i])) << i;
  }
}

TEST_P(Reductions, EmptyAxesGiveTheIdentityOrRaise) {
  const Tensor x = variable(filled({2, 0}, 1));
  EXPECT_TRUE(exact(sum(x, 1), {0, 0}));
  EXPECT_TRUE(exact(prod(x, 1), {1, 1}));
  EXPECT_TRUE(exact(all(x, 1), {1, 1}));
  EXPECT_TRUE(exact(any(x, 1), {0, 0}));
  EXPECT_EQ(max(x, 0).shape(), Shape{0});
  EXPECT_ERROR(max(x, 1), ShapeError, "empty");
  EXPECT_EQ(grad(prod(x), x).shape(), x.shape());
}

}  // namespace
}  // namespace nybble::testing
