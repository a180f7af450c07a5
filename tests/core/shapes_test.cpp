#include "core/shapes.h"

#include <vector>

#include "support/data.h"
#include "support/errors.h"

namespace nybble::testing {
namespace {

std::vector<Index> offsets(const Shape& shape, const Strides& strides) {
  std::vector<Index> result(element_count(shape));
  for (Index i = 0; i < std::ssize(result); ++i) {
    for (Index axis = shape.size() - 1, rest = i; axis >= 0; rest /= shape[axis--]) {
      result[i] += rest % shape[axis] * strides[axis];
    }
  }
  return result;
}

// Only the offset of one step along an axis can be its stride.
bool can_view(const std::vector<Index>& wanted, const Shape& shape) {
  Strides strides = shape;
  for (Index axis = shape.size() - 1, step = 1; axis >= 0; step *= shape[axis--]) {
    strides[axis] = shape[axis] > 1 ? wanted[step] : 0;
  }
  return offsets(shape, strides) == wanted;
}

Shape random_factors(RandomData& random, Index count) {
  Shape shape;
  while (count > 1) {
    if (const Index size = random.integer(1, count); count % size == 0) {
      shape.insert(random.integer(0, shape.size()), size);
      count /= size;
    }
  }
  return shape;
}

TEST(Shapes, BehaveAsAVectorOnBothSidesOfTheInlineSize) {
  RandomData random;
  Shape shape;
  std::vector<Index> want;
  for (Index step = 0; step < 2000; ++step) {
    if (random.integer(0, 10) >= shape.size()) {
      const Index position = random.integer(0, shape.size());
      shape.insert(position, step);
      want.insert(want.begin() + position, step);
    } else {
      const Index position = random.integer(0, shape.size() - 1);
      shape.erase(position);
      want.erase(want.begin() + position);
    }
    ASSERT_EQ(std::vector<Index>(shape.begin(), shape.end()), want);
    ASSERT_EQ(Shape(want), shape);
    if (step % 100 == 0) {
      for (; !shape.empty(); want.pop_back()) shape.pop_back();
    }
  }
}

TEST(Shapes, ReshapedStridesAgreeWithBruteForce) {
  RandomData random;
  int views = 0;
  int copies = 0;
  for (int trial = 0; trial < 5000; ++trial) {
    const Index count = random.integer(1, 6) * random.integer(1, 8);
    const Shape shape = random_factors(random, count);
    // Some axes continue the next one; the others are reversed, repeated or have gaps.
    Strides strides = shape;
    for (Index axis = shape.size() - 1, step = 1; axis >= 0; --axis) {
      strides[axis] = random.integer(0, 2) == 0 ? random.integer(-3, 7) : step;
      step = strides[axis] * shape[axis];
    }
    const Shape target = random_factors(random, count);
    const std::vector<Index> wanted = offsets(shape, strides);
    const std::optional<Strides> got = reshaped_strides(shape, strides, target);
    ASSERT_EQ(got.has_value(), can_view(wanted, target)) << shape << strides << target;
    ASSERT_TRUE(!got || offsets(target, *got) == wanted) << shape << strides << target;
    ++(got ? views : copies);
  }
  EXPECT_GT(std::min(views, copies), 500);
}

TEST(Shapes, AnEmptyArrayReshapesWhateverItsStrides) {
  EXPECT_TRUE(reshaped_strides({3, 0, 2}, {1, 7, 5}, {0, 6}));
}

TEST(Shapes, RefuseNegativeHugeAndDeepOnes) {
  constexpr Index kHuge = Index{1} << 32;
  EXPECT_ERROR(check_shape("op", {2, -1}), ShapeError, "op: shape [2, -1] has a negative size");
  EXPECT_ERROR(check_shape("op", {kHuge, kHuge}), ShapeError, "too large");
  EXPECT_ERROR(check_shape("op", {kHuge, 0, kHuge}), ShapeError, "too large");
  EXPECT_ERROR(check_shape("op", Shape::filled(kMaxRank + 1, 1)), ShapeError, "65 axes");
}

TEST(Shapes, BroadcastAsNumPyDoes) {
  EXPECT_EQ(broadcast_shapes("op", {5, 1, 3}, {4, 1}), (Shape{5, 4, 3}));
  EXPECT_EQ(broadcast_shapes("op", {1}, {2, 0}), (Shape{2, 0}));
  EXPECT_ERROR(broadcast_shapes("op", {2}, {0}), ShapeError, "[2] and [0]");
  EXPECT_EQ(broadcast_strides({4, 1}, {7, 9}, {5, 4, 3}), (Strides{0, 7, 0}));
  EXPECT_FALSE(broadcasts_to({1, 3}, {3}));
}

TEST(Shapes, AxesCountFromEitherEnd) {
  EXPECT_EQ(normalize_axes("op", {-1, 0}, 3), (Axes{2, 0}));
  EXPECT_ERROR(normalize_axes("op", {-1, 2}, 3), ShapeError, "duplicate axis 2");
  EXPECT_ERROR(normalize_axis("op", -4, 3), ShapeError, "axis -4");
}

}  // namespace
}  // namespace nybble::testing
