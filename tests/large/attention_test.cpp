// The conformance rows on attention, at their full sizes.

#include "nybble/ops/shape.h"
#include "support/attention_cases.h"
#include "support/compare.h"
#include "support/targets.h"

namespace nybble::testing {
namespace {

constexpr AttentionRows kRows{[](AttentionSizes sizes) { return sizes; }};

TEST(LargeRowsAttention, Float32Forward) { kRows.float32_forward(); }         // G-38, G-42
TEST(LargeRowsAttention, CausalFlagEqualsAMask) { kRows.causal_flag(); }      // G-40
TEST(LargeRowsAttention, BFloat16Forward) { kRows.bfloat16_forward(); }       // G-41, G-42
TEST(LargeRowsAttention, Float32Backward) { kRows.float32_backward(); }       // G-42, G-43
TEST(LargeRowsAttention, HalfFloatBackward) { kRows.half_float_backward(); }  // G-42, G-44
TEST(LargeRowsAttention, Int8Forward) { kRows.int8_forward(); }               // G-45, G-46
TEST(LargeRowsAttention, Int8Backward) { kRows.int8_backward(); }             // G-47, G-48
TEST(LargeRowsAttention, Int8PeakedRows) { kRows.int8_peaked_rows(); }        // G-49
TEST(LargeRowsAttention, Projection) { kRows.projection(); }                  // G-50

// G-39. The reference takes every 11th query back from the last, which meets each place in a block.
TEST(LargeRowsAttention, LongGroupedHeads) {
  for (const Index length : {4098, 4128, 4162}) {
    const AttentionSizes sizes{1, length, length, 32, 8, 32};
    const auto sample = [length](const Tensor& x) {
      return slice(x, 1, (length - 1) % 11, length, 11);
    };
    for (const AttentionCase& x :
         {AttentionCase::ramps(sizes), AttentionCase(sizes, DType::kFloat32, -0.5, 0.5)}) {
      const Tensor want = reference::attention(sample(x.q), x.k, x.v);
      for (const Target& target : available_targets()) {
        const ScopedTarget use(target);
        const Tensor got =
            sample(attention(x.q.to(target.device), x.k.to(target.device), x.v.to(target.device)));
        EXPECT_TRUE(within_abs(got, want, 1e-3)) << target << ", " << sizes;
        EXPECT_TRUE(tight(got, want)) << target << ", " << sizes;
      }
    }
  }
}

}  // namespace
}  // namespace nybble::testing
