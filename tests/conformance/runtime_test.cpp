// W-1 and W-3 to W-21: what a language model's runtime asks of a tensor.

#include <cmath>

#include "nybble/nybble.h"
#include "support/compare.h"
#include "support/data.h"
#include "support/errors.h"
#include "support/targets.h"

namespace nybble::testing {
namespace {

NYBBLE_TARGET_SUITE(Runtime);

TEST_P(Runtime, UploadsAndReadsBack) {  // W-1
  const std::vector<float> values = {1, 2, 3, 4, 5, 6};
  const Tensor x = tensor(values, Shape{2, 3}).to(target_device());
  EXPECT_EQ(x.shape(), (Shape{2, 3}));
  EXPECT_EQ(x.to_vector<float>(), values);
  EXPECT_ERROR(tensor(values, Shape{2, 4}), ShapeError, "6 values");
}

TEST_P(Runtime, AllocatesZerosWithSpareCapacity) {  // W-3
  const GrowingTensor spare({512, 2}, 600, DType::kFloat32, target_device());
  for (const Tensor& x : {zeros({512, 2}, DType::kFloat32, target_device()), spare.tensor()}) {
    x += filled({512, 2}, 1);
    EXPECT_TRUE(exact(x, filled({512, 2}, 1)));
  }
  EXPECT_THROW(GrowingTensor({512, 2}, 511), ShapeError);
}

TEST_P(Runtime, ViewsShareStorageAndReportTheirLayout) {  // W-4
  const Tensor x = counting({12});
  const Tensor cube = reshape(x, {2, 3, 2});
  const Tensor permuted = transpose(cube, Axes{2, 0, 1});
  EXPECT_EQ(cube.strides(), (Strides{6, 2, 1}));
  EXPECT_EQ(permuted.strides(), (Strides{1, 6, 2}));
  EXPECT_TRUE(cube.is_contiguous());
  EXPECT_FALSE(permuted.is_contiguous());
  x += 100;
  EXPECT_TRUE(exact(permuted[{1, 1, 2}], {111}));

  EXPECT_EQ(element_offset(counting({256, 4}), {1, 0}), 4);
  EXPECT_THROW(element_offset(cube, {1, 0}), ShapeError);
  EXPECT_THROW(reshape(x, {5, 2}), ShapeError);
  EXPECT_THROW(transpose(cube, Axes{1, 0}), ShapeError);
}

TEST_P(Runtime, DoesArithmeticInPlace) {  // W-5, W-6, W-7
  EXPECT_TRUE(exact(filled({16, 4}, 2) += filled({16, 4}, 3), filled({16, 4}, 5)));
  for (const Shape& shape : {Shape{512, 2}, Shape{3, 2}}) {
    const Tensor x = filled(shape, 3);
    x *= filled(shape, 2);
    EXPECT_TRUE(exact(x, filled(shape, 6)));
    x /= 2;
    EXPECT_TRUE(exact(x, filled(shape, 3)));
  }
}

TEST_P(Runtime, KeepsNamedValuesWhileDebugging) {  // W-8
  named(filled({512, 2}, 1), "before");
  set_debug(true, target_device());
  named(filled({512, 2}, 1), "ones");
  EXPECT_FALSE(find_named("before", target_device()));
  EXPECT_TRUE(exact(find_named("ones", target_device()).value(), std::vector<double>(1024, 1)));
  set_debug(false, target_device());
}

TEST_P(Runtime, CopiesElementsFromAPosition) {  // W-9
  const Tensor source = counting({256, 4});
  const Tensor target = filled({3, 2}, -1);
  copy_elements(target, source, {1, 0}, 4);
  EXPECT_TRUE(exact(target, {4, 5, 6, 7, -1, -1}));
  EXPECT_THROW(copy_elements(transpose(target), source, {1, 0}, 4), ShapeError);
}

TEST_P(Runtime, ACopyHasItsOwnStorage) {  // W-10
  const Tensor x = counting({2, 3});
  const Tensor twin = x.copy();
  x += 1;
  EXPECT_TRUE(exact(twin, counting({2, 3})));
}

TEST_P(Runtime, AppendsIntoReservedSpace) {  // W-11
  GrowingTensor cache({0, 16}, 1024, DType::kFloat32, target_device());
  cache.append(counting({16}));
  cache.append(counting({16}, 100));
  EXPECT_TRUE(
      exact(cache.tensor(), tabulate({2, 16}, [](Index i) { return i / 16 * 100 + i % 16; })));
}

TEST_P(Runtime, ABadAppendChangesNothing) {  // W-12
  GrowingTensor cache({0, 16}, 2, DType::kFloat32, target_device());
  cache.append(counting({16}));
  EXPECT_THROW(cache.append(counting({2, 16})), ShapeError);
  EXPECT_THROW(cache.append(counting({15})), ShapeError);
  EXPECT_TRUE(exact(cache.tensor(), counting({1, 16})));
}

TEST_P(Runtime, TileRepeatsTheWholeTensor) {  // W-13
  EXPECT_TRUE(
      exact(tile(counting({2, 2}), {3, 1}), tabulate({6, 2}, [](Index i) { return i % 4; })));
}

TEST_P(Runtime, NormalizesInPlace) {  // W-14
  const Tensor x = counting({128}, 1);
  update(x, [](const Tensor& values) { return rms_norm(values); });
  const double root = std::sqrt(129.0 * 257 / 6 + 1e-5);
  const Tensor want = arange(1, 129).cast(DType::kFloat64) / root;
  EXPECT_TRUE(within_abs(slice(x, 0, 0, 10), slice(want, 0, 0, 10), 1e-7));
  EXPECT_TRUE(within_rel(x, want, 1e-6));
}

TEST_P(Runtime, MultipliesAMatrixByAVector) {  // W-15
  EXPECT_TRUE(exact(matmul(counting({32, 8}), filled({8}, 2)),
                    tabulate({32}, [](Index i) { return 56 + 128 * i; })));
}

TEST_P(Runtime, MultipliesBatchesOfStridedMatricesByVectors) {  // W-16
  const Tensor strided = transpose(from_values({0, 2, 4, 1, 3, 5}, {2, 3}));
  for (const Index batch : {1, 2}) {
    for (const Tensor& each : {counting({3, 2}), strided}) {
      const Tensor y =
          einsum("bnk,bk->bn", {broadcast_to(each, {batch, 3, 2}), filled({batch, 2}, 2)});
      EXPECT_TRUE(exact(y, tabulate({batch, 3}, [](Index i) { return 2 + i % 3 * 8; })));
    }
  }
}

TEST_P(Runtime, RotatesInPlace) {  // W-17
  const Tensor x = counting({1, 2, 16});
  update(x, [](const Tensor& heads) {
    return rope(heads, filled({1}, 1, DType::kInt32), {.dims = 2});
  });
  EXPECT_TRUE(within_abs(slice(x, 2, 0, 2), {-0.841471, 0.540302, -5.660170, 22.648675}, 1e-5));
  EXPECT_TRUE(exact(slice(x, 2, 2, 16), slice(counting({1, 2, 16}), 2, 2, 16)));
}

TEST_P(Runtime, TakesSoftmaxAndSiluInPlace) {  // W-18, W-19
  const Tensor x = counting({2, 3}, 1);
  update(x, [](const Tensor& values) { return softmax(values, 1); });
  EXPECT_TRUE(
      within_abs(x, {0.0900306, 0.2447285, 0.6652410, 0.0900306, 0.2447285, 0.6652410}, 1e-5));
  const Tensor y = counting({6}, 1);
  update(y, silu);
  EXPECT_TRUE(within_abs(y, {0.731059, 1.761594, 2.857722, 3.928055, 4.966536, 5.985164}, 1e-5));
}

TEST_P(Runtime, TakesAnySizeRankAndAxis) {  // W-20
  const Tensor x = RandomData().normal({3, 5, 1, 7});
  const Tensor wide = x.to("cpu").cast(DType::kFloat64);
  EXPECT_TRUE(tight(x + x, 2 * wide));
  EXPECT_TRUE(tight(silu(x), wide / (1 + exp(-wide))));
  EXPECT_TRUE(tight(rms_norm(x), wide / sqrt(mean(wide * wide, -1, true) + 1e-5)));
  EXPECT_TRUE(tight(matmul(x, filled({7}, 1)), sum(wide, -1)));
  for (const Index axis : {0, 1, 2, 3}) {
    EXPECT_TRUE(tight(softmax(x, axis), exp(wide) / sum(exp(wide), axis, true))) << axis;
  }
  EXPECT_TRUE(exact(rope(x, filled({5}, 0, DType::kInt64), {.dims = 6}), x));
  EXPECT_EQ(filled({3'000'001}, 2).to_vector<float>(), std::vector<float>(3'000'001, 2));
}

TEST_P(Runtime, FailsLoudlyAndReadsInLogicalOrder) {  // W-21
  const Tensor view = transpose(counting({2, 3}));
  EXPECT_TRUE(exact(view, {0, 3, 1, 4, 2, 5}));
  EXPECT_TRUE(exact(view.copy(), {0, 3, 1, 4, 2, 5}));
  const Tensor target = filled({4}, 9);
  copy_elements(target, view, {1, 0}, 3);
  EXPECT_TRUE(exact(target, {1, 4, 2, 9}));
  EXPECT_THROW(target += view, ShapeError);
  EXPECT_THROW(copy_elements(target, view, {2, 0}, 3), IndexError);
  EXPECT_THROW(copy_elements(target, view, {0, 0}, 5), IndexError);
  EXPECT_TRUE(exact(target, {1, 4, 2, 9}));
}

}  // namespace
}  // namespace nybble::testing
