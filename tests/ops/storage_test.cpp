#include "nybble/nybble.h"
#include "support/compare.h"
#include "support/data.h"
#include "support/errors.h"
#include "support/targets.h"

namespace nybble::testing {
namespace {

NYBBLE_TARGET_SUITE(Storage);

TEST_P(Storage, OffsetsFollowStrides) {
  const Tensor x = counting({3, 4});
  EXPECT_EQ(element_offset(transpose(x), {1, 2}), 9);
  EXPECT_EQ(element_offset(flip(x), {1, 0}), -4);
  EXPECT_ERROR(element_offset(x, {1}), ShapeError, "each axis");
  EXPECT_ERROR(element_offset(x, {3, 0}), IndexError, "[3, 0]");
}

TEST_P(Storage, CopiesElementsInLogicalOrder) {
  const Tensor source = transpose(counting({2, 3}));
  const Tensor target = filled({2, 2}, -1);
  copy_elements(target, source, {1, 0}, 3);
  EXPECT_ERROR(copy_elements(target, source, {2, 0}, 3), IndexError, "expected 0 to 2");
  EXPECT_ERROR(copy_elements(target, source, {0, 0}, 5), IndexError, "expected 0 to 4");
  EXPECT_ERROR(copy_elements(transpose(target), source, {0, 0}, 1), ShapeError, "contiguous");
  EXPECT_TRUE(exact(target, {1, 4, 2, -1}));

  const Tensor tracked = variable(counting({3}));
  copy_elements(target, tracked, {1}, 1);
  EXPECT_TRUE(exact(grad(sum(target), tracked), {0, 1, 0}));
}

TEST_P(Storage, GrowsIntoReservedSpace) {
  GrowingTensor rows({1, 2}, 4, DType::kFloat32, target_device());
  rows.append(counting({2, 2}, 1));
  EXPECT_ERROR(rows.append(counting({2, 2})), ShapeError, "only 1");
  EXPECT_ERROR(rows.append(counting({1})), ShapeError, "expected [2]");
  EXPECT_ERROR(rows.append(variable(counting({2}))), ContextError, "append");
  rows.append(counting({2}, 5));
  EXPECT_TRUE(exact(rows.tensor(), from_values({0, 0, 1, 2, 3, 4, 5, 6}, {4, 2})));
  EXPECT_ERROR(GrowingTensor({3}, 2), ShapeError, "capacity 2");
}

TEST_P(Storage, KeepsNamedValuesOnlyWhileDebugging) {
  const Device device = target_device();
  const Tensor x = named(counting({2}), "before");
  set_debug(true, device);
  named(x, "x") += 5;
  EXPECT_FALSE(find_named("before", device));
  EXPECT_TRUE(exact(find_named("x", device).value(), {0, 1}));
  named(quantize(counting({2}), "int8"), "q");
  EXPECT_FALSE(find_named("q", device).value().scales().value().is_writable());
  set_debug(false, device);
  EXPECT_FALSE(find_named("x", device));
}

}  // namespace
}  // namespace nybble::testing
