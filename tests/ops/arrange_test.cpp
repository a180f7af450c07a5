#include "nybble/nybble.h"
#include "support/compare.h"
#include "support/data.h"
#include "support/errors.h"
#include "support/targets.h"

namespace nybble::testing {
namespace {

NYBBLE_TARGET_SUITE(Arranging);

TEST_P(Arranging, ViewsShareStorage) {
  const Tensor x = counting({2, 1, 3});
  EXPECT_EQ(squeeze(x).shape(), (Shape{2, 3}));
  EXPECT_EQ(expand_dims(x, {0, -1}).shape(), (Shape{1, 2, 1, 3, 1}));
  EXPECT_EQ(flatten(x, 0, 1).shape(), (Shape{2, 3}));
  EXPECT_EQ(moveaxis(x, {0, 1}, {2, 0}).shape(), (Shape{1, 3, 2}));
  EXPECT_TRUE(exact(flip(x), {5, 4, 3, 2, 1, 0}));
  EXPECT_TRUE(exact(slice(x, {0, 0, 0}, {2, 1, 3}, {1, 1, 2}), {0, 2, 3, 5}));
  EXPECT_TRUE(exact(slice(counting({6}), {1}, {6}, {2}), {1, 3, 5}));
  EXPECT_TRUE(exact(broadcast_to(counting({2, 3}), {3, 2, 2}, {2, 0}),
                    {0, 3, 0, 3, 1, 4, 1, 4, 2, 5, 2, 5}));

  assign(unstack(flip(x, -1), 2)[0], 9);
  EXPECT_TRUE(exact(x, {0, 1, 9, 3, 4, 9}));
}

TEST_P(Arranging, SplitsAsPythonSlices) {
  const std::vector<Tensor> parts = split(counting({5}), {3, 1, -1, 99});
  ASSERT_EQ(parts.size(), 5U);
  EXPECT_TRUE(exact(parts[0], {0, 1, 2}));
  EXPECT_EQ(parts[1].size(), 0);
  EXPECT_TRUE(exact(parts[2], {1, 2, 3}));
  EXPECT_TRUE(exact(parts[3], {4}));
  EXPECT_EQ(parts[4].size(), 0);
}

TEST_P(Arranging, WholeRowsStayQuantized) {
  const Tensor q = quantize(RandomData().normal({4, 64}), "int8");
  const Tensor values = q.dequantize();
  for (const Tensor& rows : {split(q, 2)[1], slice(q, {2, 0}, {4, 64})}) {
    EXPECT_TRUE(rows.format());
    EXPECT_TRUE(same_bits(rows.dequantize(), slice(values, 0, 2, 4)));
  }
  EXPECT_TRUE(same_bits(split(q, 2, 1)[1], slice(values, 1, 32, 64)));
  EXPECT_TRUE(same_bits(flip(q), flip(values)));
  EXPECT_TRUE(same_bits(concatenate({q, values}), tile(q, {2, 1})));
  EXPECT_TRUE(same_bits(diagonal(q, 3), diagonal(values, 3)));
}

TEST_P(Arranging, JoinsStridedAndEmptyParts) {
  const Tensor x = counting({2, 2}, 0, DType::kInt8);
  const Tensor joined = concatenate({transpose(x), filled({2, 0}, 0), x}, -1);
  EXPECT_TRUE(same_bits(joined, from_values({0, 2, 0, 1, 1, 3, 2, 3}, {2, 4})));
  EXPECT_TRUE(exact(stack({x, flip(x)}, -1), {0, 3, 1, 2, 2, 1, 3, 0}));
}

TEST_P(Arranging, RepeatsAndRolls) {
  const Tensor x = counting({2, 2});
  EXPECT_TRUE(exact(tile(x, {2}), from_values({0, 1, 0, 1, 2, 3, 2, 3}, {2, 4})));
  EXPECT_EQ(tile(x, {3, 0, 1}).shape(), (Shape{3, 0, 2}));
  EXPECT_TRUE(exact(repeat(x, 2, 0), {0, 1, 0, 1, 2, 3, 2, 3}));
  EXPECT_TRUE(exact(repeat(transpose(x), 2), {0, 0, 2, 2, 1, 1, 3, 3}));
  EXPECT_TRUE(exact(repeat(x, from_values({0, 2}, {2}, DType::kInt32), 1), {1, 1, 3, 3}));
  EXPECT_EQ(repeat(x, 0, 1).shape(), (Shape{2, 0}));
  EXPECT_EQ(repeat(counting({0, 2}), Index{1} << 50, 1).shape(), (Shape{0, Index{1} << 51}));
  EXPECT_TRUE(tile(filled({1}, 7), {3}).is_writable());

  EXPECT_TRUE(exact(roll(x, 1), {3, 0, 1, 2}));
  EXPECT_TRUE(exact(roll(counting({3}), INT64_MIN, 0), {2, 0, 1}));
  EXPECT_TRUE(exact(roll(counting({2, 3}), {1, -1}, {0, 1}), {4, 5, 3, 1, 2, 0}));
}

TEST_P(Arranging, PadPlacesEachElement) {
  for (const Index n : {0, 1, 3}) {
    for (const Index interior : {0, 2}) {
      for (Index edges = 0; edges < 13 * 13; ++edges) {
        const Index low = edges / 13 - 9;
        const Index high = edges % 13 - 9;
        const Index size = low + high + n + std::max<Index>(n - 1, 0) * interior;
        if (size < 0) continue;
        std::vector<double> want(size, -1);
        for (Index i = 0; i < n; ++i) {
          const Index place = low + i * (interior + 1);
          if (place >= 0 && place < size) want[place] = i + 1;
        }
        ASSERT_TRUE(exact(pad(counting({n}, 1), {{low, high, interior}}, -1), want))
            << n << " values, " << low << ", " << high << ", " << interior;
      }
    }
  }
  EXPECT_TRUE(exact(pad(counting({2, 2}, 1), {{1, -1}, {0, 0, 1}}), {0, 0, 0, 1, 0, 2}));
  EXPECT_TRUE(exact(pad(counting({1}, 4), {{0, 1, INT64_MAX}}), {4, 0}));
}

TEST_P(Arranging, DiagonalsAndTriangles) {
  const Tensor x = counting({2, 3}, 1);
  EXPECT_TRUE(exact(diagonal(x, 1), {2, 6}));
  EXPECT_TRUE(exact(diagonal(x, 1, 1, 0), {4}));
  EXPECT_EQ(diagonal(x, INT64_MIN).shape(), Shape{0});
  EXPECT_TRUE(exact(trace(x), {6}));
  EXPECT_TRUE(exact(diag(counting({2}, 1), -1), {0, 0, 0, 1, 0, 0, 0, 2, 0}));
  EXPECT_TRUE(same_bits(diagonal(diag_embed(x, 2, 2, 0), 2, 2, 0), x));
  EXPECT_TRUE(exact(tril(x), {1, 0, 0, 4, 5, 0}));
  EXPECT_TRUE(exact(triu(x, 1), {0, 2, 3, 0, 0, 6}));
  EXPECT_TRUE(same_bits(tril(x > 2, INT64_MAX), x > 2));
  EXPECT_TRUE(exact(tril(from_values({1, NAN, 2, 3}, {2, 2})), {1, 0, 2, 3}));
}

TEST_P(Arranging, RejectsBadArguments) {
  const Tensor x = counting({2, 3});
  EXPECT_ERROR(squeeze(x, 0), ShapeError, "squeeze: axis 0 of [2, 3] has size 2");
  EXPECT_ERROR(expand_dims(x, {0, 0}), ShapeError, "duplicate axis");
  EXPECT_ERROR(flatten(x, 1, 0), ShapeError, "flatten");
  EXPECT_ERROR(moveaxis(x, {0, 1}, 0), ShapeError, "moveaxis");
  EXPECT_ERROR(slice(x, {0, 0}, {2, 4}), IndexError, "slice");
  EXPECT_ERROR(split(x, 2, 1), ShapeError, "divisor of 3");
  EXPECT_ERROR(broadcast_to(x, {3, 2}, {0, 1}), ShapeError, "broadcast_to");
  EXPECT_ERROR(concatenate({}), ShapeError, "no tensors");
  EXPECT_ERROR(concatenate({x, counting({2})}), ShapeError, "[2, 3] and [2]");
  EXPECT_ERROR(stack({x, transpose(x)}), ShapeError, "stack");
  EXPECT_ERROR(repeat(x, -1), ShapeError, "count of -1");
  EXPECT_ERROR(pad(x, {{0, 0, -1}, {}}), ShapeError, "interior of -1");
  EXPECT_ERROR(pad(x, {{-3, 0}, {}}), ShapeError, "size -1");
  EXPECT_ERROR(diagonal(x, 0, 1, -1), ShapeError, "diagonal: duplicate");
  EXPECT_ERROR(tril(counting({3})), ShapeError, "tril");
}

TEST_P(Arranging, RejectsSizesThatOverflow) {
  const Tensor x = counting({4});
  const Tensor huge = broadcast_to(filled({}, 0), {Index{1} << 58});
  EXPECT_ERROR(tile(x, {Index{1} << 62}), ShapeError, "tile");
  EXPECT_ERROR(repeat(x, INT64_MAX), ShapeError, "repeat");
  EXPECT_ERROR(repeat(x, full({4}, Index{1} << 62)), ShapeError, "repeat");
  EXPECT_ERROR(pad(x, {{INT64_MAX, INT64_MAX}}), ShapeError, "pad");
  EXPECT_ERROR(concatenate(std::vector(64, huge)), ShapeError, "concatenate");
  EXPECT_ERROR(diag(x, INT64_MIN), ShapeError, "diag_embed");
  EXPECT_ERROR(unstack(huge), ShapeError, "unstack");
  EXPECT_ERROR(split(counting({0}), INT64_MAX), ShapeError, "split");
}

}  // namespace
}  // namespace nybble::testing
