// G-19 to G-25. The large rows are in tests/large.

#include "support/compare.h"
#include "support/reference.h"
#include "support/targets.h"
#include "support/weight_patterns.h"

namespace nybble::testing {
namespace {

NYBBLE_TARGET_SUITE(CompressedWeights);

Tensor int8(const Tensor& w) { return quantize(w, "int8", {.refine = true}); }

void expect_product(const Tensor& x, const Tensor& w, const LinearOptions& options) {
  const Tensor got = linear(x, w, options);
  const Values want = reference::linear(x, w, options);
  EXPECT_TRUE(within_rel(got, want, x.dtype() == DType::kBFloat16 ? 5e-3 : 2e-3));
  EXPECT_TRUE(tight(got, want));
}

// G-19, S-13
TEST_P(CompressedWeights, Int8RowsTakeTheBytesAnnounced) {
  for (const DType dtype : kThreeFloats) {
    for (const Shape& shape : {Shape{10, 75}, Shape{2, 5, 75}}) {
      const Tensor q = int8(RandomData().normal(shape, dtype).to(Device())).to(target_device());
      EXPECT_EQ(q.nbytes(), Format("int8").nbytes(shape, dtype));
      EXPECT_EQ(q.nbytes(), 750 + 10 * 4);
      const Tensor blob = to_ccv_blob(q);
      EXPECT_EQ(blob.size(), 768 + 10 * itemsize(dtype));
      EXPECT_TRUE(same_bits(from_ccv_blob(blob, shape, dtype), q));
    }
  }
  EXPECT_TRUE(exact(*int8(filled({1, 8}, 0)).scales(), {0}));
}

// G-20
TEST_P(CompressedWeights, Int8DecodesAsOnTheHost) {
  const std::pair<Tensor, double> cases[] = {
      {flat_pattern({11, 128}, DType::kFloat32, 17, 53, -26, 64), 0},
      {flat_pattern({17, 64}, DType::kFloat16, 13, 41, -20, 32), 1e-3},
      {flat_pattern({257, 130}, DType::kBFloat16, 29, 97, -48, 64), 5e-3},
  };
  for (const auto& [x, tolerance] : cases) {
    EXPECT_TRUE(within_abs(int8(x).dequantize(), int8_values(int8(x)), tolerance));
  }
}

// G-22
TEST_P(CompressedWeights, PalettesHoldCycledValuesExactly) {
  const auto five_bits = [](Index i) {
    return i % 32 < 15 ? i % 32 + 1 : (i % 32 < 30 ? 14 - i % 32 : 0);
  };
  const struct {
    const char* format;
    Tensor x;
    Index block, bytes;
  } cases[] = {
      {"palette5", tabulate({3072}, five_bits, DType::kFloat16), 1024, 2112},
      {"palette6", tabulate({8192}, [](Index i) { return i % 64; }), 4096, 6656},
      {"palette8", tabulate({3072}, [](Index i) { return i % 256; }), 2048, 5120},
  };
  for (const auto& c : cases) {
    const Tensor q = quantize(c.x.to(Device()), c.format, {.block = c.block}).to(target_device());
    EXPECT_TRUE(same_bits(q.dequantize(), c.x)) << c.format;
    EXPECT_EQ(q.nbytes(), c.bytes);
  }
}

// G-23, G-25
TEST_P(CompressedWeights, Int8ProductsMatchInBothModes) {
  for (const DType dtype : kThreeFloats) {
    const Tensor w = int8(kP1Weight({384, 128}, dtype));
    for (const std::optional<Tensor>& bias :
         {std::optional<Tensor>(), std::optional(kP1Bias({384}, dtype))}) {
      expect_product(kP1Input({257, 128}, dtype), w, {bias, Activations::kInt8});
      expect_product(kP1Input({384, 128}, dtype), w, {bias, Activations::kInt8});
      expect_product(kP1Input({257, 128}, dtype), w, {bias, Activations::kFloat});
    }
  }
}

// G-24
TEST_P(CompressedWeights, Int8ProductsTakeBatches) {
  for (const DType dtype : kThreeFloats) {
    const Tensor x = kP2Input({2, 129, 128}, dtype);
    expect_product(x, int8(kP1Weight({384, 128}, dtype)), {.activations = Activations::kInt8});

    const Tensor weights = int8(kP2Weight({2, 384, 128}, dtype));
    const Tensor biases = kP2Bias({2, 384}, dtype);
    for (const Index batch : {0, 1}) {
      ASSERT_TRUE(weights[batch].format());
      expect_product(x[batch], weights[batch], {biases[batch], Activations::kInt8});
    }
  }
}

}  // namespace
}  // namespace nybble::testing
