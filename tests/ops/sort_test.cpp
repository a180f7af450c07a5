#include <algorithm>
#include <cmath>
#include <numeric>

#include "nybble/nybble.h"
#include "support/compare.h"
#include "support/data.h"
#include "support/errors.h"
#include "support/targets.h"

namespace nybble::testing {
namespace {

NYBBLE_TARGET_SUITE(Ordering);
NYBBLE_TARGET_SUITE(Scans);

TEST_P(Ordering, NanIsLargestAndZerosAreEqual) {
  for (const DType dtype : held_dtypes({DType::kFloat16, DType::kFloat32, DType::kFloat64})) {
    const Tensor x = from_values({0, NAN, INFINITY, -0.0, -NAN, -3, 0}, {7}, dtype);
    EXPECT_TRUE(exact(argsort(x), {5, 0, 3, 6, 2, 1, 4}));
    EXPECT_TRUE(exact(argsort(x, 0, true), {1, 4, 2, 0, 3, 6, 5}));
    EXPECT_TRUE(exact(argmax(x), {1}));
    EXPECT_TRUE(exact(argmin(x), {1}));
  }
}

TEST_P(Ordering, WorksAlongAnyAxis) {
  const Tensor x = from_values({3, -1, 3, 2, 5, -1}, {2, 3}, DType::kInt8);
  EXPECT_TRUE(exact(sort(x, 0), {2, -1, -1, 3, 5, 3}));
  EXPECT_TRUE(exact(argmax(x, 1, true), from_values({0, 1}, {2, 1})));
  EXPECT_TRUE(exact(argmin(x, 0), {1, 0, 1}));
  EXPECT_TRUE(exact(argmin(transpose(x)), {2}));
  EXPECT_TRUE(exact(argmax(x > 3), {4}));
  EXPECT_TRUE(exact(topk(x, 2).values, {3, 3, 5, 2}));
  EXPECT_TRUE(exact(topk(x, 1, -1, false).indices, {1, 2}));
  EXPECT_EQ(topk(x, 0).values.shape(), (Shape{2, 0}));
  EXPECT_EQ(sort(counting({2, 0})).shape(), (Shape{2, 0}));
  EXPECT_TRUE(
      exact(argsort(tensor<Index>({INT64_MAX, INT64_MAX - 1, INT64_MIN}).to(target_device())),
            {2, 1, 0}));

  const Tensor wide = RandomData().normal({2, 5, 300});
  EXPECT_TRUE(same_bits(take_along_axis(wide, argmax(wide, 1, true), 1), max(wide, 1, true)));
}

TEST_P(Ordering, LongRowsSortStably) {
  const Tensor x = RandomData().integers({100'000}, -500, 500, DType::kFloat32);
  const std::vector<float> values = x.to_vector<float>();
  std::vector<Index> order(values.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](Index i) { return values[i]; });
  const ScopedThreads use(3);
  for (const Index k : {150, 40'000, 100'000}) {
    EXPECT_TRUE(same_bits(topk(x, k, 0, false).indices, slice(tensor(order), 0, 0, k))) << k;
  }
}

TEST_P(Ordering, RejectsBadArguments) {
  EXPECT_ERROR(argmax(counting({2, 0}), 1), ShapeError, "argmax: got an empty axis");
  EXPECT_ERROR(topk(counting({3}), 4), ShapeError, "expected 0 to 3");
  EXPECT_ERROR(sort(counting({3}), 1), ShapeError, "sort: axis 1");
  EXPECT_ERROR(argsort(zeros({3}, DType::kComplex64)), DTypeError, "argsort");
}

TEST_P(Scans, RunAlongAnyAxis) {
  const Tensor x = counting({2, 3}, 1);
  EXPECT_TRUE(exact(cumsum(transpose(x)), from_values({1, 5, 7, 12, 15, 21}, {6})));
  EXPECT_TRUE(exact(cumsum(x, 0), {1, 2, 3, 5, 7, 9}));
  EXPECT_TRUE(exact(cumprod(x, -1), {1, 2, 6, 4, 20, 120}));
  EXPECT_EQ(cumsum(counting({2, 0}), 1).shape(), (Shape{2, 0}));
  EXPECT_ERROR(cumsum(x, 2), ShapeError, "cumsum");

  const Tensor wide = counting({3, 20, 300});
  EXPECT_TRUE(exact(cumsum(wide, 1)[{Slice{}, -1}], sum(wide, 1)));
}

TEST_P(Scans, AccumulateInWiderTypes) {
  EXPECT_TRUE(exact(cumsum(filled({3000}, 1, DType::kFloat16))[-1], {3000}));
  EXPECT_TRUE(same_bits(cumprod(filled({2}, -128, DType::kInt8)), tensor<Index>({-128, 16384})));
  const std::complex<double> i(0, 1);
  EXPECT_TRUE(exact(cumprod(full({3}, i)), std::vector{i, i * i, -i}));
}

TEST_P(Scans, CumprodHasBothDerivativesAtZeros) {
  const Tensor x = variable(from_values({2, 0, 5, 0}, {4}));
  const Tensor gradient = grad(sum(cumprod(x)), x);  // Of a + ab + abc + abcd.
  EXPECT_TRUE(exact(gradient, {1, 12, 0, 0}));
  EXPECT_TRUE(exact(grad(gradient[1], x), {6, 0, 2, 10}));
}

TEST(Sort, NeedsNoMemoryForTheOtherAxesOfAnEmptyTensor) {
  const Shape shape = {std::int64_t{1} << 50, 0};
  EXPECT_EQ(sort(zeros(shape)).shape(), shape);
  EXPECT_EQ(topk(zeros(shape), 0).values.shape(), shape);
}

}  // namespace
}  // namespace nybble::testing
