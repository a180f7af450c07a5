// Where the attention kernels split their work.

#include <gtest/gtest.h>

#include "gpu/gpu_suite.h"
#include "nybble/nybble.h"
#include "support/attention_cases.h"
#include "support/compare.h"
#include "support/data.h"
#include "support/errors.h"
#include "support/targets.h"

namespace nybble::testing {
namespace {

NYBBLE_SUITE_ON(GpuAttention, gpu_targets());

AttentionCase with_values_of(const AttentionSizes& s, Index value_size) {
  AttentionCase x(s, DType::kFloat32, -1, 1);
  RandomData random(1);
  x.v = random.normal({s.batch, s.keys, s.key_heads, value_size});
  x.cotangents.output = random.normal({s.batch, s.queries, s.heads, value_size});
  return x;
}

TEST_P(GpuAttention, MeetsTheEdgesOfTilesAndSlabs) {
  constexpr struct {
    const char* why;
    AttentionSizes sizes;
    Index value_size;
  } kCases[] = {
      {"the most that count as few rows, and their largest heads", {1, 8, 129, 4, 1, 256}, 255},
      {"one row more", {1, 11, 64, 3, 1, 16}, 64},
      {"few rows, but a larger head", {1, 1, 65, 2, 2, 257}, 129},
      {"one row and one key past a tile", {2, 65, 65, 1, 1, 17}, 65},
      {"keys in parts, with two slabs", {1, 33, 520, 1, 1, 4}, 132},
      {"keys in parts, with no values", {1, 33, 520, 1, 1, 4}, 0},
  };
  for (const auto& [why, sizes, value_size] : kCases) {
    SCOPED_TRACE(why);
    const AttentionCase x = with_values_of(sizes, value_size);
    expect_tight(x.got_parts({.causal = true}), x.want_parts({.causal = true}));
  }
}

TEST_P(GpuAttention, GivesTheSameBitsTwice) {
  const AttentionCase x({1, 20, 520, 2, 1, 10});
  const AttentionOptions options{.mask = RandomData(1).normal({520}), .causal = true};
  expect_same_bits(x.got_parts(options), x.got_parts(options));
}

TEST_P(GpuAttention, ReadsAMaskBackwardFromAnOddAddress) {
  const AttentionCase x({1, 40, 70, 1, 1, 4});
  RandomData random(1);
  for (const Tensor& whole :
       {random.integers({40, 71}, 0, 1, DType::kBool), random.normal({40, 71}, DType::kBFloat16)}) {
    const AttentionOptions options{.mask = flip(slice(whole, 1, 1, 71), 1)};
    EXPECT_TRUE(tight(x.got(options), x.want(options)));
  }
}

// Its parts take two levels of merging.
TEST_P(GpuAttention, OneQuerySeesALongCache) {
  const AttentionCase x({1, 1, 70000, 2, 1, 4});
  KvCache cache(DType::kFloat32);
  cache.append(x.k, x.v);
  for (const Index window : {70000, 200}) {
    const Tensor got = attention(x.q, cache, {.window = window});
    EXPECT_TRUE(tight(got, x.want({.window = window})));
    EXPECT_TRUE(same_bits(attention(x.q, cache, {.window = window}), got));
  }
}

// One step of rounding in such a score would double its weight, so the gradients' kernel must get
// the very scores that the kernel for few rows did.
TEST_P(GpuAttention, RecomputesHugeScoresExactly) {
  AttentionCase x({1, 3, 50, 1, 1, 37}, DType::kFloat32, -1e4, 1e4);
  x.cotangents.output = ones_like(x.q);
  EXPECT_TRUE(exact(x.got_parts().dv, x.want_parts().dv));
}

}  // namespace
}  // namespace nybble::testing
