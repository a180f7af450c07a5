#include <cfloat>
#include <cmath>

#include "core/shapes.h"
#include "nybble/nybble.h"
#include "support/compare.h"
#include "support/data.h"
#include "support/errors.h"
#include "support/reference.h"
#include "support/targets.h"

namespace nybble::testing {
namespace {

struct Sizes {
  Index batch, queries, keys, heads, key_heads, size;

  Shape q() const { return {batch, queries, heads, size}; }
  Shape k() const { return {batch, keys, key_heads, size}; }
};

struct Operands {
  explicit Operands(const Sizes& s, DType dtype = DType::kFloat32, double low = -2,
                    double high = 2) {
    RandomData random;
    q = random.uniform(s.q(), low, high, dtype);
    k = random.uniform(s.k(), low, high, dtype);
    v = random.uniform(s.k(), low, high, dtype);
  }

  Tensor got(const AttentionOptions& options = {}) const { return attention(q, k, v, options); }
  Tensor want(const AttentionOptions& options = {}) const {
    return reference::attention(q, k, v, options);
  }

  Tensor q;
  Tensor k;
  Tensor v;
};

Tensor ramp(const Shape& shape) {
  const auto count = static_cast<double>(element_count(shape));
  return tabulate(shape, [count](Index i) { return i / count; });
}

Tensor positions(const Tensor& x, Index first, Index end) { return slice(x, 1, first, end); }

NYBBLE_TARGET_SUITE(Attention);

// G-38 and G-40, with smaller batches.
TEST_P(Attention, Float32MatchesTheReferenceAndCausalEqualsAMask) {
  for (const Sizes& s :
       {Sizes{2, 128, 128, 8, 8, 64}, Sizes{1, 61, 49, 13, 13, 191}, Sizes{1, 2, 1, 1, 1, 8},
        Sizes{1, 128, 128, 8, 2, 128}, Sizes{2, 6, 2, 3, 3, 4}}) {
    Operands x(s, DType::kFloat32, -0.5, 0.5);
    const Tensor mask = tabulate({1, 1, s.queries, s.keys}, [&](Index i) {
      return i % s.keys <= i / s.keys + s.keys - s.queries ? 0 : -FLT_MAX;
    });
    EXPECT_TRUE(tight(x.got(), x.want()));
    EXPECT_TRUE(tight(x.got({.causal = true}), x.want({.causal = true})));
    EXPECT_TRUE(tight(x.got({.mask = mask}), x.got({.causal = true})));
    x.q = ramp(s.q());
    x.k = x.v = ramp(s.k());
    EXPECT_TRUE(within_abs(x.got(), x.want(), 1e-3));
  }
}

// G-41, with smaller batches.
TEST_P(Attention, HalfFloatsMatchTheReference) {
  for (const Sizes& s :
       {Sizes{1, 160, 128, 2, 2, 48}, Sizes{1, 256, 128, 2, 2, 40}, Sizes{1, 128, 128, 2, 1, 160},
        Sizes{1, 77, 128, 8, 2, 192}, Sizes{2, 77, 128, 1, 1, 256}, Sizes{1, 5, 5, 32, 32, 128}}) {
    const Operands positive(s, DType::kBFloat16, 0, 1);
    EXPECT_TRUE(within_abs(positive.got(), positive.want(), 8e-3));
    for (const DType dtype : {DType::kBFloat16, DType::kFloat16}) {
      const Operands x(s, dtype, -0.5, 0.5);
      const Tensor got = x.got();
      EXPECT_EQ(got.dtype(), dtype);
      EXPECT_TRUE(tight(got, x.want()));
    }
  }
}

TEST_P(Attention, TakesOddSizesAndSeveralTilesOfKeys) {
  constexpr struct {
    const char* why;
    Sizes sizes;
  } kCases[] = {
      {"one query, whose tiles the threads share", {1, 1, 777, 6, 2, 17}},
      {"queries on both sides of a tile's edge", {2, 9, 260, 3, 1, 5}},
      {"several blocks of queries", {1, 300, 513, 2, 1, 3}},
      {"more queries than keys", {1, 600, 257, 1, 1, 1}},
      {"no keys", {1, 3, 0, 2, 1, 4}},
      {"no queries", {1, 0, 3, 2, 1, 4}},
      {"no batch", {0, 2, 3, 2, 1, 4}},
  };
  for (const auto& [why, s] : kCases) {
    Operands x(s);
    x.v = transpose(RandomData(1).normal({19, s.key_heads, s.keys, s.batch}));
    for (const bool causal : {false, true}) {
      const AttentionOptions options{.causal = causal, .scale = 0.7};
      EXPECT_TRUE(tight(x.got(options), x.want(options))) << why;
    }
  }
}

TEST_P(Attention, MasksBroadcastAndCombineWithCausal) {
  const Operands x({2, 7, 300, 4, 2, 8});
  RandomData random;
  // The last hides all of the first tile.
  for (const Tensor& mask :
       {random.normal({2, 4, 7, 300}), random.normal({4, 1, 300}, DType::kFloat16),
        transpose(random.normal({300, 7})), random.integers({2, 1, 1, 300}, 0, 1, DType::kBool),
        random.integers({7, 1}, 0, 1, DType::kBool),
        tabulate({300}, [](Index i) { return i < 295 ? -HUGE_VAL : 0; })}) {
    for (const bool causal : {false, true}) {
      EXPECT_TRUE(tight(x.got({mask, causal}), x.want({mask, causal}))) << mask.shape();
    }
  }
}

// P-10, P-11
TEST_P(Attention, AlignsCausalRowsAtTheEndAndGivesZeroForNoKey) {
  const Tensor q = filled({1, 2, 1, 1}, 0);
  const Tensor k = filled({1, 4, 1, 1}, 0);
  const Tensor v = counting({1, 4, 1, 1}, 1);
  EXPECT_TRUE(exact(attention(q, k, v, {from_values({1, 0}, {2, 1}, DType::kBool)}), {2.5, 0}));
  EXPECT_TRUE(exact(attention(q, k, v, {from_values({0, -HUGE_VAL}, {2, 1})}), {2.5, 0}));
  EXPECT_TRUE(within_ulp(attention(q, k, v, {.causal = true}), {2, 2.5}, 1));
}

TEST_P(Attention, HugeScoresPickOneKey) {
  const Tensor v = counting({1, 600, 1, 1});
  for (const Index best : {0, 300, 599}) {
    const Tensor k = with_element(filled({1, 600, 1, 1}, -2e4), best, -1e4);
    EXPECT_TRUE(exact(attention(filled({1, 1, 1, 1}, 1e4), k, v), filled({1, 1, 1, 1}, best)));
  }
}

TEST_P(Attention, LaterInfinitiesDoNotReachEarlierRows) {
  const Operands clean({1, 270, 270, 2, 1, 4});
  const Tensor want = clean.got({.causal = true});
  for (const Index at : {1, 20, 255, 256, 269}) {
    for (const double bad : {HUGE_VAL, std::nan("")}) {
      const Tensor got = attention(clean.q, with_element(clean.k, 4 * at, bad),
                                   with_element(clean.v, 4 * at, bad), {.causal = true});
      EXPECT_TRUE(same_bits(positions(got, 0, at), positions(want, 0, at)));
      EXPECT_FALSE(std::isfinite(positions(got, at, at + 1).to_vector<float>()[0]));
    }
  }
}

// P-13
TEST_P(Attention, ACacheGivesTheSameBitsInAnyChunksOnAnyThreads) {
  const Operands x({2, 530, 530, 3, 1, 10});
  for (const DType dtype : {DType::kFloat16, DType::kFloat32}) {
    const Tensor want = attention(x.q, x.k.cast(dtype), x.v.cast(dtype), {.causal = true});
    for (const auto& [chunk, count] : {std::pair{1, 3}, {7, 1}, {7, 8}, {100, 3}}) {
      const ScopedThreads use(count);
      KvCache cache(dtype);
      for (Index first = 0; first < 530; first += chunk) {
        const Index end = std::min<Index>(first + chunk, 530);
        cache.append(positions(x.k, first, end), positions(x.v, first, end));
        ASSERT_TRUE(same_bits(attention(positions(x.q, first, end), cache, {.causal = true}),
                              positions(want, first, end)))
            << dtype << ", from position " << first;
      }
    }
  }
}

TEST_P(Attention, ATruncatedCacheForgets) {
  const Operands x({1, 3, 40, 2, 2, 6});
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
  const Operands x({1, 2, 5, 2, 2, 6}, DType::kFloat16);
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
  const Operands x({1, 2, 5, 4, 2, 6});
  EXPECT_ERROR(attention(slice(x.q, 2, 0, 3), x.k, x.v), ShapeError, "Hk divides Hq");
  EXPECT_ERROR(attention(slice(x.q, 3, 0, 3), x.k, x.v), ShapeError, "q [1, 2, 4, 3]");
  EXPECT_ERROR(attention(x.q, slice(x.k, 2, 0, 0), slice(x.v, 2, 0, 0)), ShapeError, "Hk");
  EXPECT_ERROR(x.got({.mask = filled({2, 4}, 0)}), ShapeError, "mask [2, 4]");
  EXPECT_ERROR(x.got({.mask = filled({5}, 0, DType::kInt32)}), DTypeError, "int32");
  EXPECT_ERROR(KvCache(DType::kInt32), DTypeError, "float16 or float32");
}

}  // namespace
}  // namespace nybble::testing
