// The conformance rows on attention, with one batch entry and one key head. The tests in
// tests/large run them at their full sizes.

#include <algorithm>

#include "nybble/nybble.h"
#include "support/attention_cases.h"
#include "support/compare.h"
#include "support/data.h"
#include "support/targets.h"

namespace nybble::testing {
namespace {

constexpr AttentionRows kRows{[](AttentionSizes s) {
  constexpr Index kLongest = 640;
  return AttentionSizes{
      1,     std::min(s.queries, kLongest), std::min(s.keys, kLongest), s.heads / s.key_heads, 1,
      s.size};
}};

TEST(AttentionRows, Float32Forward) { kRows.float32_forward(); }         // G-38, G-42
TEST(AttentionRows, CausalFlagEqualsAMask) { kRows.causal_flag(); }      // G-40, S-14
TEST(AttentionRows, BFloat16Forward) { kRows.bfloat16_forward(); }       // G-41, G-42
TEST(AttentionRows, Float32Backward) { kRows.float32_backward(); }       // G-42, G-43
TEST(AttentionRows, HalfFloatBackward) { kRows.half_float_backward(); }  // G-42, G-44
TEST(AttentionRows, Int8Forward) { kRows.int8_forward(); }               // G-45, G-46
TEST(AttentionRows, Int8Backward) { kRows.int8_backward(); }             // G-47, G-48
TEST(AttentionRows, Int8PeakedRows) { kRows.int8_peaked_rows(); }        // G-49
TEST(AttentionRows, Projection) { kRows.projection(); }                  // G-50

NYBBLE_TARGET_SUITE(AttentionProjection);

// G-52
TEST_P(AttentionProjection, TakesAnInt8Weight) {
  const AttentionCase x({2, 16, 16, 4, 4, 32}, DType::kFloat32, -0.5, 0.5);
  RandomData random(1);
  const Tensor w = quantize(random.uniform({128, 128}, -0.5, 0.5), "int8");
  const Tensor bias = random.uniform({128}, -0.5, 0.5);
  const AttentionOptions options{.scale = 0.125, .precision = Precision::kInt8};
  const Tensor got = projected_attention(x.q, x.k, x.v, {w, bias}, options).output;
  for (const Tensor& want :
       {projected_attention(x.q, x.k, x.v, {w.dequantize(), bias}, options).output,
        reference::linear(reshape(x.want(options), {2, 16, 128}), w, {bias})}) {
    EXPECT_TRUE(within_rel(got, want, 5e-2));
    EXPECT_TRUE(within_l2(got, want, 2e-2));
  }
}

}  // namespace
}  // namespace nybble::testing
