// Reductions, scans and sorts against the CPU, at the edges of their tiles and passes.

#include <cmath>

#include "gpu/gpu_suite.h"
#include "nybble/nybble.h"
#include "support/compare.h"
#include "support/data.h"

namespace nybble::testing {
namespace {

template <class Op>
AssertionResult same_as_cpu(const Tensor& x, const Op& op) {
  return same_bits(op(x.to(gpu())), op(x));
}

const struct {
  const char* why;
  Shape shape;
} kColumns[] = {
    {"one row", {3, 1, 5}},
    {"many short columns in a workgroup", {301, 11, 1}},
    {"one full segment", {2, 2048, 1}},
    {"a segment of one row", {2, 2049, 1}},
    {"narrow columns", {3, 700, 3}},
    {"a ragged strip", {2, 65, 33}},
    {"three passes", {1, 4200, 17}},
    {"more rows than an invocation may visit", {1, 300'001, 1}},
};

NYBBLE_GPU_SUITE(GpuReductions);

TEST_P(GpuReductions, CoverEveryTiling) {
  for (const auto& [why, shape] : kColumns) {
    SCOPED_TRACE(why);
    // Small whole numbers add exactly in any order, and tie often.
    const Tensor x = RandomData().integers(shape, -50, 50, DType::kFloat32);
    EXPECT_TRUE(same_as_cpu(x, [](const Tensor& t) { return sum(t, 1); }));
    EXPECT_TRUE(same_as_cpu(x, [](const Tensor& t) { return cumsum(t, 1); }));
    EXPECT_TRUE(same_as_cpu(x, [](const Tensor& t) { return argmax(t, 1); }));

    const Tensor odd = RandomData().integers(shape, -(Index{1} << 40), Index{1} << 40) * 2 + 1;
    EXPECT_TRUE(same_as_cpu(odd, [](const Tensor& t) { return prod(t, 1); }));
    EXPECT_TRUE(same_as_cpu(odd, [](const Tensor& t) { return cumprod(t, 1); }));
    EXPECT_TRUE(same_as_cpu(odd, [](const Tensor& t) { return argmin(t, 1); }));
  }
}

TEST_P(GpuReductions, KeepNarrowDtypes) {
  const Tensor x = RandomData().integers({3, 3000}, -128, 127, DType::kInt8);
  EXPECT_TRUE(same_as_cpu(x, [](const Tensor& t) { return min(t, 0); }));
  EXPECT_TRUE(same_as_cpu(x, [](const Tensor& t) { return argmax(t, 1); }));
  EXPECT_TRUE(same_as_cpu(x > 100, [](const Tensor& t) { return any(t, 0); }));
  EXPECT_TRUE(same_as_cpu(x > -128, [](const Tensor& t) { return all(t, 1); }));
}

TEST_P(GpuReductions, FindTheFirstNanAcrossPasses) {
  const Tensor x = with_element(with_element(counting({9000}), 8000, NAN), 4100, -NAN).to(gpu());
  EXPECT_TRUE(exact(stack({argmax(x), argmin(x)}), {4100, 4100}));
}

TEST_P(GpuReductions, GiveTheSameBitsOnEveryRun) {
  const Tensor x = RandomData().normal({3, 50'000}).to(gpu());
  EXPECT_TRUE(same_bits(sum(x, 1), sum(x, 1)));
  EXPECT_TRUE(same_bits(cumsum(x, 1), cumsum(x, 1)));
}

NYBBLE_GPU_SUITE(GpuSort);

TEST_P(GpuSort, IsStableAcrossTilesAndMerges) {
  const struct {
    const char* why;
    Shape shape;
    Index k;
  } cases[] = {
      {"one value", {3, 1}, 1},
      {"many rows in a tile", {150, 13}, 4},
      {"one full tile", {2, 1024}, 1024},
      {"a run of one", {2, 1025}, 1025},
      {"a run without a partner", {3, 5000}, 5000},
      {"more wanted than a tile holds", {2, 5000}, 1501},
      {"a vocabulary", {1, 151'936}, 41},
  };
  for (const auto& [why, shape, k] : cases) {
    SCOPED_TRACE(why);
    const Tensor small = RandomData().integers(shape, -40, 40);
    // Ties of every kind: NaNs, both zeros, and int64s that differ only beyond 32 bits.
    const Tensor floats = where(small == 7, NAN, small.cast(DType::kFloat32) * (small > -30));
    const Tensor longs = where(abs(small) < 10, small, small * (Index{1} << 33));
    for (const Tensor& x : {floats, longs}) {
      for (const bool largest : {false, true}) {
        const auto top = [largest, count = k](const Tensor& t) {
          return topk(t, count, -1, largest).indices;
        };
        EXPECT_TRUE(same_as_cpu(x, top)) << x.dtype() << ", largest " << largest;
      }
    }
  }
}

}  // namespace
}  // namespace nybble::testing
