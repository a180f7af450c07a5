#include "support/compare.h"
#include "support/reference.h"
#include "support/targets.h"
#include "support/weight_patterns.h"

namespace nybble::testing {
namespace {

NYBBLE_TARGET_SUITE(LargeCompressedWeights);

const Shape kWeights[] = {{3840, 3840}, {10240, 3840}, {3840, 10240}};

// G-21
TEST_P(LargeCompressedWeights, Int8DecodesAsOnTheHost) {
  for (const Shape& shape : kWeights) {
    const Tensor q =
        quantize(flat_pattern(shape, DType::kBFloat16, 29, 97, -48, 64), "int8", {.refine = true});
    EXPECT_TRUE(within_abs(q.dequantize(), int8_values(q), 5e-3));
  }
}

// G-26
TEST_P(LargeCompressedWeights, WeightOnlyProductsMatch) {
  for (const Shape& shape : kWeights) {
    const Tensor x = kP1Input({32, shape[1]}, DType::kBFloat16);
    const Tensor w = quantize(kP1Weight(shape, DType::kBFloat16), "int8", {.refine = true});
    const LinearOptions options{.bias = kP1Bias({shape[0]}, DType::kBFloat16)};
    const Tensor got = linear(x, w, options);
    const Values want = reference::linear(x, int8_values(w), options);
    EXPECT_TRUE(within_rel(got, want, 5e-3));
    EXPECT_TRUE(tight(got, want));
  }
}

// G-27
TEST_P(LargeCompressedWeights, Int8ProductsOfAViewMatch) {
  const Tensor plain = kP1Weight({3072, 3072}, DType::kFloat16);
  const Tensor w = quantize(plain, "int8", {.refine = true});
  const Tensor bias = kP1Bias({3072}, DType::kFloat16);
  const Tensor x = slice(kP2Input({2, 513, 3072}, DType::kFloat16), 1, 0, 512);
  const Tensor unquantized = reference::linear(x, plain);
  const Tensor rounded = reference::linear(x, w, {.activations = Activations::kInt8});
  for (const auto& [batch, has_bias] :
       {std::pair{1, false}, std::pair{2, false}, std::pair{2, true}}) {
    const Tensor got = linear(x[Slice{0, batch}], w,
                              {has_bias ? std::optional(bias) : std::nullopt, Activations::kInt8});
    const Tensor added = (has_bias ? bias : zeros_like(bias)).to(Device());
    EXPECT_TRUE(within_rel(got, unquantized[Slice{0, batch}] + added, 2e-3));
    EXPECT_TRUE(tight(got, rounded[Slice{0, batch}] + added));
  }
}

}  // namespace
}  // namespace nybble::testing
