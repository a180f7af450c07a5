// Attention's results and gradients together, under masks, windows and either precision.

#include <cfloat>
#include <cmath>

#include "nybble/nybble.h"
#include "support/attention_cases.h"
#include "support/compare.h"
#include "support/data.h"
#include "support/targets.h"

namespace nybble::testing {
namespace {

using Parts = AttentionParts;

constexpr Precision kPrecisions[] = {Precision::kFloat, Precision::kInt8};

// Each dtype and precision that the target computes in.
std::vector<std::pair<DType, Precision>> arithmetics() {
  std::vector all{std::pair{DType::kFloat32, Precision::kInt8}};
  for (const DType dtype : held_dtypes({DType::kFloat32, DType::kFloat64}))
    all.emplace_back(dtype, Precision::kFloat);
  return all;
}

// The figures of G-45 and G-47.
void expect_near_in_int8(const Parts& got, const Parts& want) {
  EXPECT_TRUE(within_l2(got.output, want.output, 2e-2));
  for (const auto part : {&Parts::dq, &Parts::dk, &Parts::dv, &Parts::dmask}) {
    if (!(want.*part).defined()) continue;
    EXPECT_TRUE(within_l2(got.*part, want.*part, 3e-2));
  }
}

void compare_both_precisions(const AttentionCase& x, AttentionOptions options) {
  x.compare(options, [&](const Parts& got, const Parts& want) {
    expect_tight(got, want);
    AttentionOptions in_int8 = options;
    in_int8.precision = Precision::kInt8;
    expect_near_in_int8(x.got_parts(in_int8), want);
  });
}

TEST(AttentionGradients, TakeOddSizesAndWindows) {
  constexpr struct {
    const char* why;
    AttentionSizes sizes;
    Index value_size;
  } kCases[] = {
      {"one query, whose tiles the threads share", {1, 1, 777, 6, 2, 17}, 19},
      {"queries on both sides of a tile's edge", {2, 9, 260, 3, 1, 5}, 83},
      {"groups of heads that blocks of rows cut", {1, 90, 300, 5, 1, 7}, 3},
      {"more queries than keys", {1, 600, 257, 1, 1, 6}, 16},
      {"no keys", {1, 3, 0, 2, 1, 4}, 4},
      {"no queries", {1, 0, 3, 2, 1, 4}, 4},
      {"no batch", {0, 2, 3, 2, 1, 4}, 4},
      {"no query heads", {1, 2, 3, 0, 1, 4}, 4},
      {"empty keys", {1, 20, 30, 2, 1, 0}, 4},
      {"empty values", {1, 2, 3, 2, 1, 4}, 0},
  };
  for (const auto& [why, s, value_size] : kCases) {
    AttentionCase x(s, DType::kFloat32, -1, 1);
    RandomData random(1);
    x.v = transpose(random.normal({value_size, s.key_heads, s.keys, s.batch}));
    x.cotangents.output = random.normal({s.batch, s.queries, s.heads, value_size});
    for (const bool causal : {false, true}) {
      for (const Index window : {Index{21}, Index{270}, INT64_MAX}) {
        SCOPED_TRACE(::testing::Message() << why << ", causal " << causal << ", window " << window);
        compare_both_precisions(x, {.causal = causal, .scale = -0.7, .window = window});
      }
    }
  }
}

TEST(AttentionGradients, MasksBroadcastAndGetTheirOwn) {
  AttentionCase x({2, 100, 270, 4, 2, 8}, DType::kFloat32, -1, 1);
  RandomData random(1);
  // Without this, a mask that is the same for all keys would have no gradient.
  x.cotangents.logsumexp = random.uniform({2, 4, 100});
  // The last hides all of the first tile.
  const Tensor masks[] = {random.normal({2, 4, 100, 270}),
                          random.normal({4, 1, 270}, DType::kFloat16),
                          transpose(random.normal({270, 100})),
                          random.normal({2, 1, 100, 1}),
                          random.normal({}),
                          random.integers({2, 1, 1, 270}, 0, 1, DType::kBool),
                          random.integers({100, 1}, 0, 1, DType::kBool),
                          tabulate({270}, [](Index i) { return i < 260 ? -HUGE_VAL : 0; })};
  bool causal = false;
  for (const Tensor& mask : masks) {
    SCOPED_TRACE(::testing::Message() << "mask " << mask.shape());
    causal = !causal;
    compare_both_precisions(x, {.mask = mask, .causal = causal});
  }
}

TEST(AttentionGradients, Float64TakesTheFormula) {
  AttentionCase x({2, 9, 6, 4, 2, 5}, DType::kFloat64);
  RandomData random(1);
  x.cotangents.logsumexp = random.normal({2, 4, 9}, DType::kFloat64);
  for (const bool causal : {false, true}) {
    x.compare({.mask = random.normal({4, 1, 6}, DType::kFloat64), .causal = causal, .window = 3},
              expect_tight);
  }
}

NYBBLE_TARGET_SUITE(AttentionGradientsOn);
NYBBLE_CPU_SUITE(CpuAttentionGradients);

// S-14
TEST_P(AttentionGradientsOn, AQueryThatSeesNothingGetsAndGivesZeros) {
  const AttentionCase x({1, 1, 5, 2, 1, 3});
  const Tensor none = filled({1, 5, 1, 3}, 0);
  for (const Tensor& mask :
       {filled({5}, -HUGE_VAL), filled({5}, -FLT_MAX), filled({5}, -0x1.FEp127, DType::kBFloat16),
        filled({5}, 0, DType::kBool)}) {
    for (const Precision precision : kPrecisions) {
      const Parts got = x.got_parts({.mask = mask, .precision = precision});
      EXPECT_TRUE(exact(got.logsumexp, {-HUGE_VAL, -HUGE_VAL}));
      for (const Tensor& part : {got.output, got.dq}) EXPECT_TRUE(exact(part, zeros_like(x.q)));
      for (const Tensor& part : {got.dk, got.dv}) EXPECT_TRUE(exact(part, none));
    }
  }
}

TEST_P(AttentionGradientsOn, HiddenOperandsNeedNotBeFinite) {
  // Some keys are hidden from all queries, and the first query sees none.
  const Tensor key_is_seen =
      tabulate({270, 1, 1}, [](Index i) { return i % 64 != 5 && i != 269; }, DType::kBool);
  const Tensor query_sees = tabulate({9, 1, 1}, [](Index i) { return i != 0; }, DType::kBool);
  const Tensor visible = reshape(query_sees, {9, 1}) & reshape(key_is_seen, {270});
  for (const auto& [dtype, precision] : arithmetics()) {
    const AttentionCase clean({1, 9, 270, 2, 1, 20}, dtype);
    for (const auto& [bad, mask] :
         {std::pair{HUGE_VAL, visible}, {std::nan(""), log(visible.cast(dtype))}}) {
      AttentionCase x = clean;
      x.q = where(query_sees, x.q, bad);
      x.k = where(key_is_seen, x.k, bad);
      x.v = where(key_is_seen, x.v, bad);
      const AttentionOptions options{.mask = mask, .precision = precision};
      expect_same_bits(x.got_parts(options), clean.got_parts(options));
    }
  }
}

TEST_P(AttentionGradientsOn, AVisibleNanIsNeverLost) {
  for (const auto& [dtype, precision] : arithmetics()) {
    for (const auto operand : {&AttentionCase::q, &AttentionCase::k, &AttentionCase::v}) {
      AttentionCase x({1, 1, 300, 1, 1, 4}, dtype);
      x.*operand = with_element(x.*operand, 0, NAN);
      const Parts got = x.got_parts({.precision = precision});
      for (const Tensor& part : {got.output, got.dq, got.dk})
        EXPECT_TRUE(any(isnan(part)).item<bool>()) << dtype;
    }
  }
}

// A log-sum-exp of -1e30 has no bits left for the logarithm of the total.
TEST_P(AttentionGradientsOn, WeightsSumToOneUnderAHugeMask) {
  AttentionCase x({1, 1, 4, 1, 1, 1});
  x.cotangents.output = ones_like(x.q);
  EXPECT_TRUE(exact(x.got_parts({.mask = filled({4}, -1e30)}).dv, {0.25, 0.25, 0.25, 0.25}));
}

// One thread takes the backward pass by heads, and several by tiles and by rows.
TEST_P(CpuAttentionGradients, NoBitDependsOnTheThreads) {
  const AttentionCase x({1, 150, 530, 3, 1, 10});
  const Tensor mask = RandomData(1).normal({150, 530});
  for (const Precision precision : kPrecisions) {
    const auto on = [&](int count) {
      const ScopedThreads use(count);
      return x.got_parts({.mask = mask, .causal = true, .precision = precision, .window = 400});
    };
    const Parts alone = on(1);
    for (const int count : {2, 5}) expect_same_bits(on(count), alone);
  }
}

// G-42: the backward pass takes the saved results, or computes them again.
TEST_P(AttentionGradientsOn, EachAloneOrRecomputedHasTheSameBits) {
  const AttentionCase x({2, 50, 70, 4, 2, 9});
  const Parts all = x.got_parts({.causal = true});
  const auto attend = [](const std::vector<Tensor>& in) {
    return std::vector{attention(in[0], in[1], in[2], {.causal = true})};
  };
  const Tensor wanted[] = {all.dq, all.dk, all.dv};
  for (std::size_t i = 0; i < 3; ++i) {
    std::vector<Tensor> in = {x.q, x.k, x.v};
    in[i] = variable(in[i]);
    for (const Tensor& y : {attend(in)[0], checkpoint(attend, in)[0]})
      EXPECT_TRUE(same_bits(vjp(y, in[i], x.cotangents.output), wanted[i])) << i;
  }
}

// A float kernel would tell these operands apart, since they differ by a fifth of a step.
TEST_P(AttentionGradientsOn, Int8SeesOnlyTheCodes) {
  const AttentionSizes sizes{1, 30, 70, 2, 1, 12};
  RandomData random(1);
  AttentionCase whole(sizes);
  AttentionCase moved = whole;
  const Tensor is_peak = counting({sizes.size}) == 0;
  for (const auto operand : {&AttentionCase::q, &AttentionCase::k, &AttentionCase::v}) {
    const Tensor codes = random.integers((whole.*operand).shape(), -126, 126, DType::kFloat32);
    whole.*operand = where(is_peak, 127, codes) / 128;
    moved.*operand = where(is_peak, 127, codes + 0.2) / 128;
  }
  const AttentionOptions options{.precision = Precision::kInt8};
  expect_same_bits(moved.got_parts(options), whole.got_parts(options));
  EXPECT_FALSE(same_bits(moved.got(), whole.got()));
}

}  // namespace
}  // namespace nybble::testing
