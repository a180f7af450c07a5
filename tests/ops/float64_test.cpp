// The fused kernels work in float32. A float64 operand must not pass through them.

#include "nybble/nybble.h"
#include "support/compare.h"
#include "support/data.h"
#include "support/reference.h"

namespace nybble::testing {
namespace {

// Against another dtype's looser tolerance, `tight` would prove nothing.
AssertionResult precise(const Tensor& got, const Tensor& want) {
  if (got.dtype() == DType::kFloat64) return tight(got, want);
  return ::testing::AssertionFailure() << "got " << got.dtype();
}

TEST(Float64, KeepsItsPrecisionInFusedOps) {
  RandomData random;
  const auto normal = [&](const Shape& shape) { return random.normal(shape, DType::kFloat64); };
  const Tensor x = normal({2, 5, 4, 18});
  const Tensor gain = normal({18});
  EXPECT_TRUE(precise(rms_norm(x, gain), reference::rms_norm(x, gain)));
  EXPECT_TRUE(precise(layer_norm(x, gain, gain), reference::layer_norm(x, gain, gain)));
  EXPECT_TRUE(precise(softmax(x, 1), reference::softmax(x, 1)));
  EXPECT_TRUE(precise(swiglu(x, x), reference::swiglu(x, x)));
  for (const GeluForm form : {GeluForm::kExact, GeluForm::kTanh}) {
    EXPECT_TRUE(precise(gelu(x, form), reference::gelu(x, form)));
  }
  const Tensor positions = counting({5}, 20, DType::kInt64);
  for (const RopePairing pairing : {RopePairing::kAdjacent, RopePairing::kHalves}) {
    const RopeOptions options{.dims = 12, .pairing = pairing};
    EXPECT_TRUE(precise(rope(x, positions, options), reference::rope(x, positions, options)));
  }
  const Tensor w = normal({7, 18});
  const LinearOptions bias{normal({7})};
  EXPECT_TRUE(precise(linear(x, w, bias), reference::linear(x, w, bias)));

  // With three keys, the first two queries see none.
  const Tensor k = normal({2, 3, 2, 18});
  const Tensor v = normal({2, 3, 2, 7});
  for (const Tensor& mask : {normal({5, 3}), random.integers({4, 5, 3}, 0, 1, DType::kBool)}) {
    const AttentionOptions options{.mask = mask, .causal = true};
    EXPECT_TRUE(precise(attention(x, k, v, options), reference::attention(x, k, v, options)));
  }
}

}  // namespace
}  // namespace nybble::testing
