#include "nybble/nybble.h"
#include "support/compare.h"
#include "support/data.h"
#include "support/errors.h"
#include "support/targets.h"

namespace nybble::testing {
namespace {

NYBBLE_TARGET_SUITE(Indexing);

Tensor ints(const std::vector<double>& values, const std::optional<Shape>& shape = {}) {
  return from_values(values, shape.value_or(Shape{std::ssize(values)}), DType::kInt32);
}

TEST_P(Indexing, SlicesAsPythonDoes) {
  const struct {
    Slice slice;
    std::vector<double> want;
  } kCases[] = {
      {{1, -1}, {1, 2, 3}},
      {{-99, 99, 2}, {0, 2, 4}},
      {{3, 1}, {}},
      {{{}, {}, -2}, {4, 2, 0}},
      {{3, -99, -1}, {3, 2, 1, 0}},
      {{-99, {}, -1}, {}},
      {{{}, -1, -1}, {}},
      {{{}, {}, INT64_MIN}, {4}},
      {{INT64_MIN, INT64_MAX, INT64_MAX}, {0}},
  };
  for (const auto& [slice, want] : kCases) EXPECT_TRUE(exact(counting({5})[slice], want));
  EXPECT_EQ((counting({0})[Slice{.step = -1}].size()), 0);
}

TEST_P(Indexing, BasicSubscriptsGiveViews) {
  const Tensor x = counting({2, 3, 2});
  const Tensor view = x[{-1, kNewAxis, kEllipsis, 0}];
  EXPECT_TRUE(exact(view, from_values({6, 8, 10}, {1, 3})));
  view += 100;
  EXPECT_TRUE(exact(x[1], {106, 7, 108, 9, 110, 11}));
}

TEST_P(Indexing, PlacesTheAxesOfTensorsAsNumPyDoes) {
  const Tensor x = counting({2, 3, 4});
  const Tensor i = ints({1, 0});
  EXPECT_TRUE(exact(x[{Slice{}, i, i}], from_values({5, 0, 17, 12}, {2, 2})));
  EXPECT_TRUE(exact(x[{i, Slice{}, i}], from_values({13, 17, 21, 0, 4, 8}, {2, 3})));
  // An integer counts as a tensor, and even an empty ellipsis separates.
  EXPECT_TRUE(exact(x[{1, Slice{}, i}], from_values({13, 17, 21, 12, 16, 20}, {2, 3})));
  EXPECT_TRUE(exact(x[{Slice{}, i, kEllipsis, -1}], {7, 19, 3, 15}));
  EXPECT_TRUE(exact(x[{0, ints({2, -3}, Shape{2, 1}), i}], from_values({9, 8, 1, 0}, {2, 2})));
  EXPECT_TRUE(exact(flip(x)[{i, 0, Slice{.step = 2}}], {11, 9, 23, 21}));
}

TEST_P(Indexing, MasksSelectTrueElements) {
  const Tensor x = counting({2, 3});
  EXPECT_TRUE(exact(transpose(x)[transpose(x) > 1], {3, 4, 2, 5}));
  EXPECT_TRUE(exact(x[{Slice{}, x[0] != 1}], from_values({0, 2, 3, 5}, {2, 2})));
  EXPECT_EQ(x[x > 9].shape(), Shape{0});
  EXPECT_EQ(x[filled({}, 1, DType::kBool)].shape(), (Shape{1, 2, 3}));
  EXPECT_EQ((x[{Slice{}, filled({}, 0, DType::kBool)}].shape()), (Shape{2, 0, 3}));

  const std::vector<Tensor> found = nonzero(from_values({0, NAN, 0, -2, 0, 1}, {2, 3}));
  EXPECT_TRUE(exact(found[0], {0, 1, 1}));
  EXPECT_TRUE(exact(found[1], {1, 0, 2}));
}

TEST_P(Indexing, Takes) {
  const Tensor x = transpose(counting({3, 2}));
  EXPECT_TRUE(exact(take(x, ints({1, -1})), {2, 5}));
  EXPECT_TRUE(exact(take(x, ints({2}, Shape{1, 1}), 1), from_values({4, 5}, {2, 1, 1})));
  EXPECT_TRUE(exact(take_along_axis(x, ints({2, -3}, Shape{2, 1})), {4, 1}));
  EXPECT_TRUE(exact(take_along_axis(x, ints({1, 0}, Shape{2, 1}), 0), {1, 3, 5, 0, 2, 4}));
}

TEST_P(Indexing, AssignsWithBroadcastingAndOverlap) {
  const Tensor x = counting({2, 3});
  assign(x, {Slice{}, Slice{1, {}}}, x[{Slice{}, Slice{{}, -1}}]);
  EXPECT_TRUE(exact(x, {0, 0, 1, 3, 3, 4}));
  assign(x, {x == 3}, -1);
  EXPECT_TRUE(exact(x, {0, 0, 1, -1, -1, 4}));
  assign(x, {ints({1, 0})}, x);
  EXPECT_TRUE(exact(x, {-1, -1, 4, 0, 0, 1}));
  assign(transpose(x), {ints({2, 0, 2})}, counting({1, 3, 1}, 7, DType::kInt8));
  EXPECT_TRUE(exact(x, {8, -1, 9, 8, 0, 9}));
}

TEST_P(Indexing, FailedAssignmentChangesNothing) {
  const Tensor x = counting({3}, 0, DType::kInt8);
  EXPECT_ERROR(assign(x, {ints({0, 3})}, 7), IndexError, "assign: index 3");
  EXPECT_ERROR(assign(x, {ints({0, 1})}, from_values({7, NAN}, {2})), ValueError, "");
  EXPECT_ERROR(assign(x, {Slice{}}, counting({2})), ShapeError, "[2]");
  EXPECT_ERROR(assign(broadcast_to(x, {2, 3}), {0}, 7), ValueError, "read-only");
  EXPECT_TRUE(exact(x, {0, 1, 2}));
}

TEST_P(Indexing, TrackedAssignmentGivesTheLastValueTheGradient) {
  const Tensor x = variable(counting({3}));
  const Tensor v = variable(counting({3}, 7));
  const Tensor y = x * 2;
  assign(y, {ints({1, 2, 1})}, v);
  EXPECT_TRUE(exact(y, {0, 9, 8}));
  y.backward(counting({3}, 1));
  EXPECT_TRUE(exact(*x.grad(), {2, 0, 0}));
  EXPECT_TRUE(exact(*v.grad(), {0, 3, 2}));

  EXPECT_ERROR(assign(x, {0}, 1), ContextError, "variable");
  EXPECT_ERROR(assign(flip(y), {0}, 1), ContextError, "view");
}

TEST_P(Indexing, QuantizedTensorsGiveAndTakeWholeRows) {
  const Tensor q = quantize(RandomData().normal({3, 32}), "q8_0");
  const Tensor values = q.dequantize();
  EXPECT_TRUE((q[{1, Slice{}}].format()));
  EXPECT_TRUE(same_bits(q[ints({-1, 0})], values[ints({-1, 0})]));
  EXPECT_TRUE(same_bits(pack(q)[{ints({2}), 5}], values[{ints({2}), 5}]));

  assign(q, {1}, 0);
  assign(values, {1}, 0);
  EXPECT_ERROR(assign(q, {0, 0}, 1), ValueError, "whole blocks");
  EXPECT_ERROR(assign(q, {ints({0})}, 1), ValueError, "whole blocks");
  EXPECT_TRUE(exact(q, values));
}

TEST_P(Indexing, RejectsBadSubscripts) {
  const Tensor x = counting({2, 3});
  EXPECT_ERROR((x[{0, -4}]), IndexError, "index -4 is outside axis 1 of size 3");
  EXPECT_ERROR((x[{kNewAxis, 0, ints({3})}]), IndexError, "index 3 is outside axis 1 of size 3");
  EXPECT_ERROR(counting({0, 0})[ints({0})], IndexError, "size 0");
  EXPECT_ERROR((x[{0, 0, 0}]), IndexError, "only 2");
  EXPECT_ERROR((x[{kEllipsis, kEllipsis}]), IndexError, "ellipses");
  EXPECT_ERROR(x[Slice{.step = 0}], ValueError, "step");
  EXPECT_ERROR(x[x], DTypeError, "integer");
  EXPECT_ERROR(x[x[0] > 0], IndexError, "mask of shape [3]");
  EXPECT_ERROR((x[{ints({0, 1}), ints({0, 1, 2})}]), IndexError, "broadcast");
  EXPECT_ERROR(take_along_axis(x, ints({0})), ShapeError, "take_along_axis");
  EXPECT_ERROR(Context().constant(x)[Context().constant(ints({0}))], ContextError, "contexts");
}

// Batch axes, starts in another order than the axes, and a start that is clamped.
TEST_P(Indexing, GathersAndScattersGeneralWindows) {
  const Tensor x = counting({2, 3, 4, 2}, 1);
  const Tensor starts = ints(
      {0, 0, 1, 0, 2, 1, 0, 1, 1, 1, 0, 9, 0, 0, 2, 1, 2, 2, 1, 2, 0, 1, 1, 0}, Shape{2, 2, 3, 2});
  const WindowAxes axes = {.window = {3, 4},
                           .collapsed = {1},
                           .indexed = {2, 1},
                           .index_vector = 3,
                           .operand_batch = {0},
                           .index_batch = {1}};
  const Tensor corners =
      from_values({1, 3, 13, 33, 35, 41, 1, 13, 21, 43, 33, 27}, {2, 2, 3, 1, 1});
  const Tensor windows = gather(x, starts, axes, {1, 1, 2, 2});
  EXPECT_TRUE(exact(windows, corners + counting({2, 2})));

  // Scatter is the transpose of gather.
  const Tensor updates = RandomData().integers(windows.shape(), -9, 9, DType::kFloat32);
  EXPECT_TRUE(exact(sum((scatter(x, starts, updates, axes) - x) * x), sum(updates * windows)));
}

TEST_P(Indexing, WindowsMayLieOnAnyAxesOfTheResult) {
  const Tensor columns =
      gather(counting({3, 4}), ints({3, -5}),
             {.window = {0}, .collapsed = {1}, .indexed = {1}, .index_vector = 1}, {2, 1});
  EXPECT_TRUE(exact(columns, from_values({3, 0, 7, 4}, {2, 2})));
}

TEST_P(Indexing, DynamicSlicesClampTheirStarts) {
  const Tensor x = counting({3, 3});
  EXPECT_TRUE(exact(dynamic_slice(x, ints({-1, 7}), {2, 2}), {1, 2, 4, 5}));
  EXPECT_TRUE(exact(dynamic_slice(x, ints({1, 1}), {3, 2}), {1, 2, 4, 5, 7, 8}));
  EXPECT_EQ(dynamic_slice(x, ints({3, 0}), {0, 2}).shape(), (Shape{0, 2}));
  EXPECT_TRUE(exact(dynamic_update_slice(x, counting({3, 1}, 20), ints({1, 5})),
                    {0, 1, 20, 3, 4, 21, 6, 7, 22}));
}

TEST_P(Indexing, ScatterAddsInOrderOnAnyNumberOfThreads) {
  RandomData random;
  const Tensor rows = random.integers({40'000, 1}, 0, 10);
  const Tensor updates = random.normal({40'000, 3});
  const std::vector<Index> row = rows.to_vector<Index>();
  const std::vector<float> update = updates.to_vector<float>();
  std::vector<float> want(33, 0);
  for (Index i = 0; i < updates.size(); ++i) want[row[i / 3] * 3 + i % 3] += update[i];
  for (const int count : {1, 3}) {
    const ScopedThreads use(count);
    EXPECT_TRUE(same_bits(scatter(filled({11, 3}, 0), rows, updates), tensor(want, Shape{11, 3})));
  }
  // Summed in float16, this would stall at 2048.
  EXPECT_TRUE(exact(scatter(filled({1}, 0, DType::kFloat16), filled({3000, 1}, 0, DType::kInt8),
                            filled({3000}, 1, DType::kFloat16)),
                    {3000}));
}

TEST_P(Indexing, RejectsBadWindows) {
  const Tensor x = counting({4});
  const Tensor starts = ints({1, 2}, Shape{2, 1});
  EXPECT_ERROR(dynamic_slice(x, ints({0}), {5}), ShapeError, "dynamic_slice: got a window of [5]");
  EXPECT_ERROR(dynamic_slice(x, ints({0, 0}), {1}), ShapeError, "expected [1]");
  EXPECT_ERROR(dynamic_update_slice(x, counting({5}), ints({0})), ShapeError, "window");
  EXPECT_ERROR(gather(counting({0}), starts), ShapeError, "window");
  EXPECT_ERROR(gather(x, counting({2, 1})), DTypeError, "gather");
  EXPECT_ERROR(gather(x, starts, {.indexed = {0}}, {1}), ShapeError, "window axes");
  EXPECT_ERROR(gather(x, starts, {.collapsed = {0}, .indexed = {0}}, {2}), ShapeError, "collapsed");
  EXPECT_ERROR(gather(x, starts, {.collapsed = {0}}, {1}), ShapeError, "starts of length 1");
  EXPECT_ERROR(scatter(x, starts, counting({3})), ShapeError, "expected [2]");
  EXPECT_ERROR(scatter(x > 0, starts, counting({2}) > 0), DTypeError, "bool");
  EXPECT_ERROR(scatter(ints({0, 0}), starts, counting({2})), DTypeError, "float32");
}

}  // namespace
}  // namespace nybble::testing
