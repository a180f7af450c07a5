#include <cmath>

#include "nybble/nybble.h"
#include "support/compare.h"
#include "support/data.h"
#include "support/errors.h"
#include "support/reference.h"
#include "support/targets.h"

namespace nybble::testing {
namespace {

// Around a vector, around a chunk of the sum, and empty.
const Shape kRowShapes[] = {{5, 3}, {8}, {2, 3, 17}, {2, 1025}, {9, 4099}, {0, 4}, {4, 0}};

NYBBLE_TARGET_SUITE(Layers);

TEST_P(Layers, NormsMatchTheReference) {
  RandomData random;
  for (const DType dtype : kThreeFloats) {
    for (const Shape& shape : kRowShapes) {
      const Tensor x = random.uniform(shape, -1, 3, dtype);
      const Tensor weight = random.normal({shape.back()}, dtype);
      const Tensor bias = random.normal({shape.back()}, dtype);
      EXPECT_EQ(rms_norm(x, weight).dtype(), dtype);
      EXPECT_TRUE(tight(rms_norm(x), reference::rms_norm(x)));
      EXPECT_TRUE(tight(rms_norm(x, weight, 0.5), reference::rms_norm(x, weight, 0.5)));
      EXPECT_TRUE(tight(layer_norm(x, {}, bias), reference::layer_norm(x, {}, bias)));
      EXPECT_TRUE(tight(layer_norm(x, weight, bias), reference::layer_norm(x, weight, bias)));
    }
  }
  const Tensor view = transpose(random.normal({9, 5}));
  EXPECT_TRUE(tight(rms_norm(view), reference::rms_norm(view)));
}

// W-14
TEST_P(Layers, RmsNormGivesCrabmlsValues) {
  const Tensor y = rms_norm(counting({128}, 1));
  EXPECT_TRUE(within_abs(slice(y, 0, 0, 1), {0.01345285}, 1e-7));
  EXPECT_TRUE(
      within_rel(y, tabulate({128}, [](Index i) { return (i + 1) * 1.7219644 / 128; }), 1e-6));
}

TEST_P(Layers, NormsSurviveHardRows) {
  EXPECT_TRUE(exact(rms_norm(filled({9}, 0)), filled({9}, 0)));
  EXPECT_TRUE(exact(layer_norm(filled({9}, 5)), filled({9}, 0)));
  // The squares overflow float16.
  EXPECT_TRUE(exact(rms_norm(filled({64}, 60000, DType::kFloat16)), filled({64}, 1)));
  // The mean of the squares minus the square of the mean would cancel to nothing.
  const Tensor offset = tabulate({64}, [](Index i) { return i % 2 == 0 ? 10001 : 9999; });
  EXPECT_TRUE(tight(layer_norm(offset), reference::layer_norm(offset)));
}

TEST_P(Layers, SoftmaxMatchesTheReferenceOnEveryAxis) {
  RandomData random;
  for (const DType dtype : kThreeFloats) {
    for (const Shape& shape : kRowShapes) {
      const Tensor x = random.uniform(shape, -4, 4, dtype);
      for (Index axis = -1; axis < shape.size() - 1; ++axis) {
        EXPECT_EQ(softmax(x, axis).dtype(), dtype);
        EXPECT_TRUE(tight(softmax(x, axis), reference::softmax(x, axis)));
      }
    }
  }
}

// W-18
TEST_P(Layers, SoftmaxIgnoresAnOffsetAndHiddenValues) {
  for (const double first : {1, 10000, -10000}) {
    EXPECT_TRUE(within_abs(softmax(counting({3}, first)), {0.0900306, 0.2447285, 0.6652410}, 1e-5));
  }
  EXPECT_TRUE(exact(softmax(from_values({2, -HUGE_VAL, 2, -3e38}, {4})), {0.5, 0, 0.5, 0}));
}

TEST_P(Layers, ANanSpoilsItsWholeRowAndNoOther) {
  const Tensor clean = RandomData().normal({2, 19});
  const auto check = [&](const auto& op) {
    for (Index i = 0; i < 19; ++i) {
      const Tensor y = op(with_element(clean, i, NAN));
      EXPECT_TRUE(same_bits(slice(y, 0, 0, 1), filled({1, 19}, NAN)));
      EXPECT_TRUE(same_bits(slice(y, 0, 1, 2), op(slice(clean, 0, 1, 2))));
    }
  };
  check([](const Tensor& x) { return softmax(x); });
  check([](const Tensor& x) { return rms_norm(x); });
  check([](const Tensor& x) { return layer_norm(x); });
}

// W-19
TEST_P(Layers, ActivationsMatchTheReference) {
  for (const DType dtype : kThreeFloats) {
    const Tensor x = tabulate({2401}, [](Index i) { return (i - 1200) / 100.0; }, dtype);
    const Tensor up = RandomData().normal({2401}, dtype);
    // A few roundings in float32, and then one to the dtype.
    const double tolerance = 16 * unit_roundoff(DType::kFloat32) + unit_roundoff(dtype);
    EXPECT_TRUE(within_rel(silu(x), reference::silu(x), tolerance));
    EXPECT_TRUE(within_rel(swiglu(x, up), reference::swiglu(x, up), tolerance));
    for (const GeluForm form : {GeluForm::kExact, GeluForm::kTanh}) {
      EXPECT_TRUE(within_rel(gelu(x, form), reference::gelu(x, form), tolerance));
    }
  }
}

// P-23
TEST_P(Layers, ActivationsReachTheirLimits) {
  const Tensor x = from_values({-3e38, -200, 20, 3e38, HUGE_VAL}, {5});
  const Tensor want = from_values({0, 0, 20, 3e38, HUGE_VAL}, {5});
  for (const Tensor& y : {silu(x), gelu(x), gelu(x, GeluForm::kTanh)}) {
    EXPECT_TRUE(within_ulp(y, want, 1));
  }
  const Tensor nan = filled({9}, NAN);
  for (const Tensor& y : {silu(nan), gelu(nan), gelu(nan, GeluForm::kTanh)}) {
    EXPECT_TRUE(same_bits(y, nan));
  }
}

// P-13: a value's place in a vector, or in the tail after the last one, changes no bit.
TEST_P(Layers, ActivationsDoNotDependOnNeighbours) {
  const Tensor x = RandomData().uniform({203}, -6, 6);
  const auto check = [&](const auto& op) {
    const Tensor all = op(x);
    for (Index i = 0; i < x.size(); ++i) {
      ASSERT_TRUE(same_bits(op(slice(x, 0, i, i + 1)), slice(all, 0, i, i + 1)));
    }
  };
  check([](const Tensor& v) { return swiglu(v, v); });
  check([](const Tensor& v) { return gelu(v); });
  check([](const Tensor& v) { return gelu(v, GeluForm::kTanh); });
}

// W-17, S-11
TEST_P(Layers, RopeGivesCrabmlsValues) {
  const Tensor one = filled({1}, 1, DType::kInt64);
  const Tensor x = counting({1, 2, 16});
  const Tensor y = rope(x, one, {.dims = 2});
  EXPECT_TRUE(within_abs(slice(y, 2, 0, 2), {-0.841471, 0.540302, -5.660170, 22.648675}, 1e-5));
  EXPECT_TRUE(exact(slice(y, 2, 2, 16), slice(x, 2, 2, 16)));
  EXPECT_TRUE(within_abs(rope(counting({1, 1, 8}), one, {.dims = 4, .frequency_dims = 8}),
                         {-0.841471, 0.540302, 1.690508, 3.184679, 4, 5, 6, 7}, 1e-5));
}

// P-26: float32 angles would be off by a tenth of a radian at the last position.
TEST_P(Layers, RopeMatchesTheReferenceAtLongPositions) {
  const Tensor positions = from_values({0, 1, -3, 131071, 2000003}, {5}, DType::kInt32);
  for (const DType dtype : kThreeFloats) {
    const Tensor x = RandomData().normal({2, 5, 3, 22}, dtype);
    for (const RopePairing pairing : {RopePairing::kAdjacent, RopePairing::kHalves}) {
      for (const Index dims : {0, 10, 22}) {
        const RopeOptions options{.base = 500000, .dims = dims, .pairing = pairing};
        EXPECT_EQ(rope(x, positions, options).dtype(), dtype);
        EXPECT_TRUE(tight(rope(x, positions, options), reference::rope(x, positions, options)));
      }
    }
  }
}

// P-13: sine and cosine choose their range reduction for a whole vector at once.
TEST_P(Layers, RopeAnglesDoNotDependOnOtherPositions) {
  const std::vector<double> frequencies = rope_frequencies(6, 10000);
  const Tensor positions = RandomData().integers({400}, 0, 3000);
  const RopeAngles all = rope_angles(positions, frequencies);
  for (Index i = 0; i < positions.size(); ++i) {
    const RopeAngles one = rope_angles(slice(positions, 0, i, i + 1), frequencies);
    ASSERT_TRUE(same_bits(one.cos, slice(all.cos, 0, i, i + 1)));
    ASSERT_TRUE(same_bits(one.sin, slice(all.sin, 0, i, i + 1)));
  }
}

TEST_P(Layers, EmbeddingReadsStridedTablesAndIds) {
  const Tensor table = transpose(counting({2, 3}));
  const Tensor ids = from_values({2, 9, 0}, {3}, DType::kUInt8);
  EXPECT_TRUE(exact(embedding(table, slice(ids, 0, 0, 3, 2)), from_values({2, 5, 0, 3}, {2, 2})));
  EXPECT_EQ(embedding(table, filled({}, 1, DType::kInt64)).shape(), Shape{2});
  EXPECT_EQ(embedding(table, slice(ids, 0, 0, 0)).shape(), (Shape{0, 2}));
}

TEST_P(Layers, NameArgumentsThatDoNotFit) {
  const Tensor x = filled({2, 1, 4}, 1);
  const Tensor two = counting({2}, 0, DType::kInt64);
  EXPECT_ERROR(rms_norm(x, filled({3}, 1)), ShapeError, "x [2, 1, 4] and weight [3]");
  EXPECT_ERROR(layer_norm(x, {}, filled({1, 4}, 1)), ShapeError, "bias [1, 4]");
  EXPECT_ERROR(rms_norm(filled({}, 1)), ShapeError, "scalar");
  EXPECT_ERROR(rms_norm(x, {}, -1), ValueError, "eps is -1");
  EXPECT_ERROR(layer_norm(two), DTypeError, "int64");
  EXPECT_ERROR(softmax(x, 3), ShapeError, "axis 3");
  EXPECT_ERROR(swiglu(x, filled({3}, 1)), ShapeError, "broadcast");
  EXPECT_ERROR(rope(x, two, {.dims = 3}), ShapeError, "even");
  EXPECT_ERROR(rope(x, two, {.dims = 6}), ShapeError, "head of 4");
  EXPECT_ERROR(rope(x, two, {.base = 0}), ValueError, "base 0");
  EXPECT_ERROR(rope_frequencies(INT64_MAX, 10000), ValueError, "the limit is");
  EXPECT_ERROR(rope(x, slice(two, 0, 0, 1)), ShapeError, "S positions");
  EXPECT_ERROR(rope(x, counting({2})), DTypeError, "positions");
  EXPECT_ERROR(embedding(x, two), ShapeError, "[V, D]");
  EXPECT_ERROR(embedding(filled({2, 2}, 1), counting({2})), DTypeError, "ids");
}

}  // namespace
}  // namespace nybble::testing
