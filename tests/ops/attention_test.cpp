#include <cmath>

#include "nybble/nybble.h"
#include "support/attention_cases.h"
#include "support/compare.h"
#include "support/data.h"
#include "support/errors.h"
#include "support/targets.h"

namespace nybble::testing {
namespace {

Tensor positions(const Tensor& x, Index first, Index end) { return slice(x, 1, first, end); }

NYBBLE_TARGET_SUITE(Attention);
NYBBLE_CPU_SUITE(CpuAttention);

// P-10, P-11
TEST_P(Attention, AlignsCausalRowsAtTheEndAndGivesZeroForNoKey) {
  const Tensor q = filled({1, 2, 1, 1}, 0);
  const Tensor k = filled({1, 4, 1, 1}, 0);
  const Tensor v = counting({1, 4, 1, 1}, 1);
  EXPECT_TRUE(exact(attention(q, k, v, {from_values({1, 0}, {2, 1}, DType::kBool)}), {2.5, 0}));
  EXPECT_TRUE(exact(attention(q, k, v, {from_values({0, -HUGE_VAL}, {2, 1})}), {2.5, 0}));
  EXPECT_TRUE(within_ulp(attention(q, k, v, {.causal = true}), {2, 2.5}, 1));
}

TEST_P(Attention, AWindowCountsAQuerysOwnKey) {
  const Tensor q = filled({1, 3, 1, 1}, 0);
  const Tensor k = filled({1, 5, 1, 1}, 0);
  const Tensor v = counting({1, 5, 1, 1}, 1);
  EXPECT_TRUE(exact(attention(q, k, v, {.window = 1}), {3, 4, 5}));
  EXPECT_TRUE(exact(attention(q, k, v, {.causal = true, .window = 2}), {2.5, 3.5, 4.5}));
  EXPECT_TRUE(within_ulp(attention(q, k, v, {.window = 2}), {3, 4, 4.5}, 1));
}

TEST_P(Attention, HugeScoresPickOneKey) {
  const Tensor v = counting({1, 600, 1, 1});
  for (const Index best : {0, 300, 599}) {
    const Tensor k = with_element(filled({1, 600, 1, 1}, -2e4), best, -1e4);
    EXPECT_TRUE(exact(attention(filled({1, 1, 1, 1}, 1e4), k, v), filled({1, 1, 1, 1}, best)));
  }
}

TEST_P(Attention, LaterInfinitiesDoNotReachEarlierRows) {
  const AttentionCase clean({1, 270, 270, 2, 1, 4});
  for (const Precision precision : {Precision::kFloat, Precision::kInt8}) {
    const AttentionOptions options{.causal = true, .precision = precision};
    const Tensor want = clean.got(options);
    for (const Index at : {1, 20, 255, 256, 269}) {
      for (const double bad : {HUGE_VAL, std::nan("")}) {
        const Tensor v = with_element(clean.v, 4 * at, bad);
        const Tensor got = attention(clean.q, with_element(clean.k, 4 * at, bad), v, options);
        EXPECT_TRUE(same_bits(positions(got, 0, at), positions(want, 0, at)));
        const Tensor seen = positions(attention(clean.q, clean.k, v, options), at, at + 1);
        EXPECT_FALSE(std::isfinite(seen.to_vector<float>()[0]));
      }
    }
  }
}

// P-13
TEST_P(CpuAttention, ACacheGivesTheSameBitsInAnyChunksOnAnyThreads) {
  const AttentionCase x({2, 530, 530, 3, 1, 10});
  const Tensor mask = RandomData(1).normal({3, 1, 530});
  for (const auto& [dtype, precision, window] :
       {std::tuple{DType::kFloat16, Precision::kFloat, 530},
        {DType::kFloat32, Precision::kFloat, 530},
        {DType::kFloat16, Precision::kFloat, 37},
        {DType::kFloat16, Precision::kInt8, 300}}) {
    AttentionOptions options{
        .mask = mask, .causal = true, .precision = precision, .window = window};
    const Tensor want = attention(x.q, x.k.cast(dtype), x.v.cast(dtype), options);
    for (const auto& [chunk, count] : {std::pair{1, 3}, {7, 1}, {7, 8}, {30, 8}, {100, 3}}) {
      const ScopedThreads use(count);
      KvCache cache(dtype);
      cache.reserve(count == 8 ? 400 : 0);
      for (Index first = 0; first < 530; first += chunk) {
        const Index end = std::min<Index>(first + chunk, 530);
        cache.append(positions(x.k, first, end), positions(x.v, first, end));
        options.mask = slice(mask, 2, 0, end);
        ASSERT_TRUE(same_bits(attention(positions(x.q, first, end), cache, options),
                              positions(want, first, end)))
            << dtype << ", window " << window << ", from position " << first;
      }
    }
  }
}

TEST_P(Attention, ACacheFilledInChunksGivesTheSameResults) {
  const AttentionCase x({2, 150, 150, 6, 2, 10});
  const Tensor mask = RandomData(1).normal({6, 1, 150});
  for (const auto& [dtype, precision, window] :
       {std::tuple{DType::kFloat16, Precision::kFloat, 150},
        {DType::kFloat32, Precision::kFloat, 9},
        {DType::kFloat16, Precision::kInt8, 70}}) {
    AttentionOptions options{
        .mask = mask, .causal = true, .precision = precision, .window = window};
    const Tensor want = reference::attention(x.q, x.k.cast(dtype), x.v.cast(dtype), options);
    KvCache cache(dtype);
    for (const Index end : {1, 8, 100, 101, 103, 140, 149, 150}) {
      const Index first = cache.size();
      cache.append(positions(x.k, first, end), positions(x.v, first, end));
      options.mask = slice(mask, 2, 0, end);
      EXPECT_TRUE(within_l2(attention(positions(x.q, first, end), cache, options),
                            positions(want, first, end),
                            precision == Precision::kInt8 ? 2e-2 : 1e-5))
          << dtype << ", window " << window << ", from position " << first;
    }
  }
}

TEST_P(Attention, ATruncatedCacheForgets) {
  const AttentionCase x({1, 3, 40, 2, 2, 6});
  const Tensor nan = filled({1, 9, 2, 6}, NAN);
  for (const Index kept : {0, 5, 16, 39}) {
    KvCache cache(DType::kFloat32);
    cache.append(positions(x.k, 0, kept), positions(x.v, 0, kept));
    cache.append(nan, nan);
    cache.truncate(kept);
    EXPECT_TRUE(same_bits(attention(x.q, cache),
                          attention(x.q, positions(x.k, 0, kept), positions(x.v, 0, kept))));
    cache.append(positions(x.k, kept, 40), positions(x.v, kept, 40));
    EXPECT_TRUE(same_bits(attention(x.q, cache), x.got()));
  }
}

// W-12
TEST_P(Attention, ABadAppendLeavesTheCacheAsItWas) {
  const AttentionCase x({1, 2, 5, 2, 2, 6}, DType::kFloat16);
  KvCache cache;
  EXPECT_ERROR(attention(x.q, cache), ShapeError, "append");
  cache.append(x.k, x.v);
  EXPECT_ERROR(cache.append(x.k, slice(x.v, 3, 0, 5)), ShapeError, "[1, 2, 6, 6]");
  EXPECT_ERROR(cache.append(x.k, positions(x.v, 0, 1)), ShapeError, "v [1, 1, 2, 6]");
  EXPECT_ERROR(cache.append(x.k, x.v.cast(DType::kInt32)), DTypeError, "int32");
  EXPECT_ERROR(cache.truncate(6), IndexError, "holds 5");
  EXPECT_EQ(cache.size(), 5);
  EXPECT_TRUE(same_bits(attention(x.q, cache), x.got()));
}

TEST_P(Attention, NamesOperandsThatDoNotFit) {
  const AttentionCase x({1, 2, 5, 4, 2, 6});
  EXPECT_ERROR(attention(slice(x.q, 2, 0, 3), x.k, x.v), ShapeError, "Hk divides Hq");
  EXPECT_ERROR(attention(slice(x.q, 3, 0, 3), x.k, x.v), ShapeError, "q [1, 2, 4, 3]");
  EXPECT_ERROR(attention(x.q, slice(x.k, 2, 0, 0), slice(x.v, 2, 0, 0)), ShapeError, "Hk");
  EXPECT_ERROR(x.got({.mask = filled({2, 4}, 0)}), ShapeError, "mask [2, 4]");
  EXPECT_ERROR(x.got({.mask = filled({5}, 0, DType::kInt32)}), DTypeError, "int32");
  EXPECT_ERROR(x.got({.window = 0}), ValueError, "window 0");
  EXPECT_ERROR(x.got({.scale = HUGE_VAL}), ValueError, "scale inf");
  EXPECT_ERROR(projected_attention(x.q, x.k, x.v, {filled({3, 12}, 0)}), ShapeError, "[N, 24]");
  const Tensor wide = zeros({1, 1, 1, 131072});
  EXPECT_ERROR(attention(wide, wide, wide, {.precision = Precision::kInt8}), ShapeError,
               "overflow");
  EXPECT_ERROR(cache.reserve(-1), ValueError, "-1 positions");
  EXPECT_ERROR(KvCache(DType::kInt32), DTypeError, "float16 or float32");
}

}  // namespace
}  // namespace nybble::testing
