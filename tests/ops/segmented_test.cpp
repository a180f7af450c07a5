#include <limits>

#include "nybble/nybble.h"
#include "ops/segmented.h"
#include "support/compare.h"
#include "support/data.h"
#include "support/errors.h"
#include "support/golden.h"
#include "support/reference.h"
#include "support/weight_types.h"

namespace nybble::testing {
namespace {

struct Segments {
  std::vector<double> indices;
  std::vector<double> counts;

  Tensor apply(const Tensor& x, const Tensor& w, const LinearOptions& options = {}) const {
    return segmented_linear(x, w, from_values(indices, {std::ssize(indices)}, DType::kInt32),
                            from_values(counts, {std::ssize(counts)}, DType::kInt32), options);
  }

  // Joins `product(rows of x, expert)` of each segment, and zeros for the rows that are left.
  Tensor join(const Tensor& x, const std::function<Tensor(const Tensor&, Index)>& product) const {
    std::vector<Tensor> parts;
    Index first = 0;
    for (std::size_t i = 0; i < indices.size(); ++i) {
      if (indices[i] < 0) continue;
      const Index end = first + static_cast<Index>(counts[i]);
      parts.push_back(product(slice(x, 0, first, end), static_cast<Index>(indices[i])));
      first = end;
    }
    return pad(concatenate(parts), {{0, x.shape(0) - first}, {}});
  }

  // In float64. The experts are numbered as the rows of one tall weight, which keeps its format.
  Tensor reference(const Tensor& x, const Tensor& w, const LinearOptions& options = {}) const {
    const Index n = w.shape(1);
    const Tensor all = reshape(w, {-1, w.shape(2)});
    const auto bias = options.bias ? flatten(*options.bias) : options.bias;
    return join(x, [&](const Tensor& rows, Index expert) {
      return slice(reference::linear(rows, all, {bias, options.activations}), 1, expert * n,
                   (expert + 1) * n);
    });
  }
};

// A repeated expert, an absent one, an empty segment, an ignored one, and segments of 1 and 2 rows.
const Segments kMixed{{3, 0, -1, 1, 3, 0}, {7, 1, 50, 0, 2, 3}};
constexpr Index kMixedRows = 15;
const Segments kThree{{1, 0, 2}, {129, 131, 124}};

NYBBLE_WEIGHT_SUITE(SegmentedWeights, weight_types());

// 19 outputs, so that panels and blocks of scales both straddle the experts.
TEST_P(SegmentedWeights, MatchTheReferenceBothWays) {
  RandomData random;
  const Tensor x = variable(random.normal({kMixedRows, fit(45)}));
  const Tensor w = stored(random.normal({4, 19, fit(45)}));
  const Tensor bias = random.normal({4, 19});
  const Tensor g = random.normal({kMixedRows, 19});
  const Tensor values = w.dequantize(DType::kFloat32);
  const Tensor dx = kMixed.join(g, [&](const Tensor& rows, Index expert) {
    return reference::matmul(rows, values[{expert}]);
  });
  for (const Activations activations : {Activations::kFloat, Activations::kInt8}) {
    const Tensor y = kMixed.apply(x, w, {bias, activations});
    EXPECT_TRUE(tight(y, kMixed.reference(x, w, {bias, activations})));
    if (!runs_many_rows()) continue;
    EXPECT_TRUE(tight(vjp(y, x, g), dx));
  }
}

TEST_P(SegmentedWeights, GiveTheSameBitsWhenPacked) {
  RandomData random;
  const Tensor x = variable(random.normal({kMixedRows, fit(45)}));
  const Tensor w = stored(random.normal({4, 19, fit(45)}));
  const Tensor g = random.normal({kMixedRows, 19});
  for (const Activations activations : {Activations::kFloat, Activations::kInt8}) {
    const Tensor want = kMixed.apply(x, w, {.activations = activations});
    const Tensor got = kMixed.apply(x, pack(w), {.activations = activations});
    EXPECT_TRUE(same_bits(got, want));
    EXPECT_TRUE(!runs_many_rows() || tight(vjp(got, x, g), vjp(want, x, g)));
  }
}

NYBBLE_TARGET_SUITE(Segmented);
NYBBLE_CPU_SUITE(CpuSegmented);

TEST_P(Segmented, MatchesCcv) {
  const GoldenCase golden("ccv_int8", "segmented");
  const Tensor got = segmented_linear(golden["input"], golden["weight"], golden["indices"],
                                      golden["counts"], {golden["bias"]});
  // ccv leaves the rows that no segment reaches as they were.
  const Tensor untouched = golden["output"] == -777;
  ASSERT_TRUE(any(untouched).item<bool>());
  EXPECT_TRUE(exact(got, where(untouched, 0, golden["output"])));
}

TEST_P(Segmented, GivesEachRunItsExpert) {  // G-17
  RandomData random;
  const Tensor a = random.uniform({384, 256});
  const Tensor w = random.uniform({3, 128, 256}, 0, 1.0 / 256);
  EXPECT_TRUE(within_abs(kThree.apply(a, w), kThree.reference(a, w), 3e-4));
}

TEST_P(Segmented, AddsEachExpertsBiasToLongSums) {  // G-18
  RandomData random;
  const Segments segments{{1, 0}, {136, 136}};
  const Tensor a = random.uniform({272, 4096}, 0, 1, DType::kFloat16);
  const Tensor w = random.uniform({2, 128, 4096}, 0, 1.0 / 4096, DType::kFloat16);
  const Tensor bias = random.uniform({2, 128}, 0, 1.0 / 128, DType::kFloat16);
  const Tensor got = segments.apply(a, w, {bias});
  const Tensor want = segments.join(a, [&](const Tensor& rows, Index expert) {
    return reference::linear(rows, w[{expert}], {bias[{expert}]});
  });
  EXPECT_EQ(got.dtype(), DType::kFloat16);
  EXPECT_TRUE(within_abs(got, want, 2e-2));
  EXPECT_TRUE(tight(got, want));
}

TEST_P(Segmented, TakesInt8WeightsInBothModes) {  // G-28, G-29
  const auto cycle = [](Index value, Index period, Index offset, double divisor) {
    return static_cast<double>(value % period - offset) / divisor;
  };
  const Tensor activations = tabulate(
      {384, 256}, [&](Index i) { return cycle(17 * (i / 256) + 13 * (i % 256), 61, 30, 128); });
  const Tensor weights = tabulate({3, 128, 256}, [&](Index i) {
    return cycle(23 * (i / 32768) + 11 * (i / 256 % 128) + 7 * (i % 256), 67, 33, 256);
  });
  const Tensor biases = tabulate(
      {3, 128}, [&](Index i) { return cycle(5 * (i / 128) + 3 * (i % 128), 29, 14, 256); });
  for (const DType dtype : kThreeFloats) {
    SCOPED_TRACE(dtype);
    const Tensor a = activations.cast(dtype);
    const Tensor w = quantize(weights.cast(dtype), "int8", {.refine = true});
    for (const LinearOptions& options :
         {LinearOptions{.activations = Activations::kInt8}, LinearOptions{biases.cast(dtype)}}) {
      const Tensor got = kThree.apply(a, w, options);
      const Tensor want = kThree.reference(a, w, options);
      EXPECT_TRUE(within_rel(got, want, dtype == DType::kBFloat16 ? 6e-3 : 3e-3));
      EXPECT_TRUE(tight(got, want));
    }
  }
}

TEST_P(Segmented, SumsGradientsOverAnExpertsSegments) {
  RandomData random;
  const Tensor x = random.normal({kMixedRows, 32});
  const Tensor w = variable(quantize(random.normal({4, 19, 32}), "q4_0"));
  const Tensor bias = variable(random.normal({4, 19}));
  // The last row is in no segment, and must reach no gradient.
  const Tensor g = with_element(random.normal({kMixedRows, 19}), kMixedRows * 19 - 1,
                                std::numeric_limits<double>::infinity());
  const std::vector<Tensor> got = vjp(kMixed.apply(x, w, {bias}), {w, bias}, g);
  const std::vector<Index> rows_of[] = {{7, 10, 11, 12}, {}, {}, {0, 1, 2, 3, 4, 5, 6, 8, 9}};
  for (Index expert = 0; expert < 4; ++expert) {
    const Tensor rows = tensor(rows_of[expert]).to(target_device());
    const Tensor own = take(g, rows, 0);
    EXPECT_TRUE(tight(got[0][{expert}], reference::matmul(transpose(own), take(x, rows, 0))));
    EXPECT_TRUE(tight(got[1][{expert}], sum(own.to(Device()).cast(DType::kFloat64), {0})));
  }
}

// One large segment, which the threads share, and many small ones, which they take whole.
TEST_P(CpuSegmented, GivesTheBitsOfLinearOnAnyThreads) {
  Segments segments{{1}, {100}};
  for (int i = 0; i < 40; ++i) {
    segments.indices.push_back(i % 3);
    segments.counts.push_back(i % 4);
  }
  RandomData random;
  const Tensor x = random.normal({160, 64});
  const Tensor plain = swapaxes(random.normal({3, 64, 70}), 1, 2);
  for (const Tensor& w : {plain, quantize(plain, "q8_0")}) {
    const LinearOptions options{.activations =
                                    w.format() ? Activations::kInt8 : Activations::kFloat};
    const Tensor want = segments.join(x, [&](const Tensor& rows, Index expert) {
      return linear(rows, pack(w[{expert}]), options);
    });
    for (const int count : {1, 3}) {
      const ScopedThreads use(count);
      EXPECT_TRUE(same_bits(segments.apply(x, w, options), want));
    }
  }
}

TEST_P(Segmented, TakesExpertsInOrderWithoutIndices) {
  RandomData random;
  // For the kernel of few rows and that of many. Each leaves rows over.
  for (const Segments& runs : {Segments{{0, 1, 2}, {5, 0, 1}}, Segments{{0, 1, 2}, {0, 130, 64}}}) {
    const Tensor counts = from_values(runs.counts, {3}, DType::kInt32);
    const Tensor x = variable(random.normal({sum(counts).item<Index>() + 5, 32}));
    const Tensor w = variable(random.normal({3, 19, 32}));
    const Tensor g = random.normal({x.shape(0), 19});
    const Tensor y = linear_by_expert(x, w, counts, Activations::kFloat);
    EXPECT_TRUE(tight(y, runs.reference(x, w)));
    const std::vector<Tensor> got = vjp(y, {x, w}, g);
    const std::vector<Tensor> want = vjp(runs.apply(x, w), {x, w}, g);
    for (const int i : {0, 1}) EXPECT_TRUE(tight(got[i], want[i]));
  }
}

TEST_P(Segmented, TakesEmptyOperands) {
  EXPECT_TRUE(exact(Segments{}.apply(filled({2, 3}, 1), filled({0, 4, 3}, 1)), filled({2, 4}, 0)));
  EXPECT_TRUE(
      exact(Segments{{0}, {1}}.apply(filled({2, 0}, 1), filled({1, 2, 0}, 1), {filled({1, 2}, 5)}),
            {5, 5, 0, 0}));
}

TEST_P(Segmented, NamesWhatIsWrong) {
  const Tensor x = filled({5, 3}, 1);
  const Tensor w = filled({2, 4, 3}, 1);
  const auto run = [&](const Segments& segments) { return segments.apply(x, w); };
  EXPECT_ERROR(run({{0, 1}, {3, 3}}), ShapeError, "counts[1] is 3, but only 2 of the 5 rows");
  EXPECT_ERROR(run({{0, 2}, {1, 1}}), IndexError, "indices[1] is 2, but w has 2 experts");
  EXPECT_ERROR(run({{0}, {-1}}), ValueError, "counts[0] is -1");
  EXPECT_ERROR(run({{0}, {1, 1}}), ShapeError, "indices [1] and counts [2]");
  const Segments one{{0}, {1}};
  EXPECT_ERROR(one.apply(filled({5, 2}, 1), w), ShapeError, "x [5, 2] and w [2, 4, 3]");
  EXPECT_ERROR(one.apply(x, w, {filled({4}, 1)}), ShapeError, "bias [4]");
  EXPECT_ERROR(one.apply(x, w.cast(DType::kInt8)), DTypeError, "w is int8");
  EXPECT_ERROR(segmented_linear(x, w, filled({1}, 0), filled({1}, 1)), DTypeError, "indices is");
}

}  // namespace
}  // namespace nybble::testing
