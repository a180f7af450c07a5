// scopes, leaves and buffers.

#include <thread>

#include "conformance/autodiff_rows.h"

namespace nybble::testing {
namespace {

NYBBLE_TARGET_SUITE(Recording);

TEST_P(Recording, TraceRecordsViewsOfUntrackedValues) {
  const Tensor c = reals({1, 2}) + reals({1, 2});
  EXPECT_FALSE(c.requires_grad());
  const Trace trace;
  const Tensor repeated = broadcast_to(c, {2, 2}, {0});
  for (const Tensor& view : {reshape(c, {2, 1}), transpose(c), slice(c, 0, 0, 1), repeated}) {
    EXPECT_TRUE(view.requires_grad());
  }
  EXPECT_TRUE(exact(repeated, {2, 2, 4, 4}));
  EXPECT_TRUE(exact(nabla(repeated, c), {2, 2}));
}

TEST_P(Recording, TraceAllowsDifferentiatingByAnUntrackedLeaf) {
  const Tensor x = reals({1, 2});
  Tensor y;
  {
    const Trace trace;
    y = x * x;
  }
  EXPECT_TRUE(exact(vjp(y, x, reals({1, 1})), {2, 4}));
  EXPECT_FALSE(x.requires_grad());
  EXPECT_FALSE((x * x).requires_grad());
  EXPECT_TRUE(exact(nabla(vjp(y, x, reals({1, 1})), x), {2, 2}));
}

TEST_P(Recording, NoGradStopsRecordingUntilItEnds) {
  const Tensor x = variable(reals({2}));
  {
    const NoGrad scope;
    EXPECT_TRUE(exact(x * x, {4}));
    EXPECT_FALSE((x * x).requires_grad());
    {
      const NoGrad inner;
    }
    EXPECT_FALSE((-x).requires_grad());
  }
  EXPECT_TRUE((-x).requires_grad());
}

TEST_P(Recording, ScopesFollowTheCallerAndLeakToNoThread) {
  const ScopedThreads threads(3);
  const Tensor plain = filled({1 << 17}, 1);  // Large enough for the pool.
  const Tensor x = variable(plain);
  const auto elsewhere = [](const std::function<void()>& work) { std::thread(work).join(); };
  {
    const NoGrad scope;
    EXPECT_FALSE(exp(x).requires_grad());
    elsewhere([&] { EXPECT_TRUE(exp(x).requires_grad()); });
  }
  {
    const Trace scope;
    EXPECT_TRUE(exp(plain).requires_grad());
    elsewhere([&] { EXPECT_FALSE(exp(plain).requires_grad()); });
  }
  elsewhere([&] {
    const NoGrad scope;
    EXPECT_FALSE(exp(x).requires_grad());
  });
  EXPECT_TRUE(exp(x).requires_grad());
  EXPECT_FALSE(exp(plain).requires_grad());
}

TEST_P(Recording, GradientsAccumulatePerLeaf) {
  const Tensor a = variable(scalar(4));
  const Tensor b = variable(scalar(3));
  for (const double times : {1, 2}) {
    (a * b).backward();
    EXPECT_TRUE(exact(stack({*a.grad(), *b.grad()}), {3 * times, 4 * times}));
  }
}

TEST_P(Recording, ALeafIsMadeOnTheHostAndUsedOnAnyDevice) {
  const Tensor leaf = variable(tensor({1.0, 3.0, 2.0, 4.0}, Shape{2, 2}).cast(widest_float()));
  EXPECT_EQ(leaf.device(), Device("cpu"));
  EXPECT_TRUE(exact(leaf, matrix()));
  const Tensor m = leaf.to(target_device());
  EXPECT_EQ((m * m).device(), target_device());
  EXPECT_TRUE(exact(m * m, {1, 9, 4, 16}));
}

TEST_P(Recording, WhereALeafCameFromChangesNoOutcome) {
  float column_major[] = {1, 2, 3, 4};
  const Tensor external = from_memory(column_major, {2, 2}, Strides{1, 2});
  for (const Tensor& source : {matrix(), transpose(reals({1, 2, 3, 4}, Shape{2, 2})), external}) {
    const Tensor m = variable(source.to(target_device()));
    EXPECT_TRUE(exact(m * m, {1, 9, 4, 16}));
    EXPECT_TRUE(exact(nabla(m * m, m), {2, 6, 4, 8}));
  }
  if (target_device() != Device()) {
    EXPECT_THROW(external * matrix(), DeviceError);
  }
}

TEST_P(Recording, TakingABufferNeverReordersValues) {
  const Tensor view = transpose(matrix().to("cpu").cast(DType::kFloat64));
  EXPECT_ERROR(view.as_span<double>(), ShapeError, "not row-major");
  EXPECT_TRUE(exact(view, {1, 2, 3, 4}));
  const Tensor compact = view.copy();
  EXPECT_THAT(compact.as_span<double>(), ::testing::ElementsAre(1, 2, 3, 4));
}

}  // namespace
}  // namespace nybble::testing
