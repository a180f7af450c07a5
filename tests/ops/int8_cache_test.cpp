#include <algorithm>
#include <cmath>

#include "nybble/nybble.h"
#include "support/attention_cases.h"
#include "support/compare.h"
#include "support/data.h"
#include "support/targets.h"

namespace nybble::testing {
namespace {

NYBBLE_TARGET_SUITE(Int8Cache);
NYBBLE_CPU_SUITE(CpuInt8Cache);

Tensor positions(const Tensor& x, Index first, Index end) { return slice(x, 1, first, end); }

// `x` with each 32 values of a row rounded to 255 levels.
Tensor rounded(const Tensor& x) {
  std::vector<float> values = x.to_vector<float>();
  for (Index row = 0; row < x.size(); row += x.shape(3)) {
    for (Index first = 0; first < x.shape(3); first += 32) {
      const auto block =
          std::span(values).subspan(row + first, std::min<Index>(32, x.shape(3) - first));
      float peak = 0;
      for (const float value : block) peak = std::max(peak, std::abs(value));
      if (peak == 0) continue;
      for (float& value : block) value = std::nearbyint(value * (127 / peak)) * (peak / 127);
    }
  }
  return tensor(std::span<const float>(values), x.shape()).to(x.device());
}

TEST_P(Int8Cache, MatchesFloat64OverRoundedKeysAndValues) {
  constexpr struct {
    const char* why;
    Index key_size, value_size, window;
    Precision precision;
  } kCases[] = {
      {"whole blocks", 64, 64, 300, Precision::kFloat},
      {"ragged, with longer keys", 70, 10, 300, Precision::kFloat},
      {"ragged, with longer values, from within a tile", 10, 70, 21, Precision::kFloat},
      {"integer products", 64, 64, 300, Precision::kInt8},
  };
  for (const auto& c : kCases) {
    const AttentionCase x({2, 290, 290, 4, 2, 70});
    const Tensor q = slice(x.q, 3, 0, c.key_size);
    const Tensor k = slice(x.k, 3, 0, c.key_size);
    const Tensor v = slice(x.v, 3, 0, c.value_size);
    const AttentionOptions options{.causal = true, .precision = c.precision, .window = c.window};
    KvCache cache(DType::kInt8);
    for (const Index end : {1, 8, 250, 251, 270, 289, 290}) {
      const Index first = cache.size();
      cache.append(positions(k, first, end), positions(v, first, end));
      const Tensor last = positions(q, std::max(first, end - 20), end);
      const Tensor want = reference::attention(last, rounded(positions(k, 0, end)),
                                               rounded(positions(v, 0, end)), options);
      EXPECT_TRUE(within_l2(attention(last, cache, options), want,
                            c.precision == Precision::kInt8 ? 2e-2 : 1e-5))
          << c.why << ", from position " << first;
    }
  }
}

// P-13
TEST_P(CpuInt8Cache, GivesTheSameBitsInAnyChunksOnAnyThreads) {
  const AttentionCase x({1, 300, 300, 4, 2, 40});
  const Tensor want = attention(x.q, rounded(x.k), rounded(x.v), {.causal = true});
  for (const auto& [chunk, count] : {std::pair{1, 3}, {7, 1}, {100, 3}}) {
    const ScopedThreads use(count);
    KvCache cache(DType::kInt8);
    for (Index first = 0; first < 300; first += chunk) {
      const Index end = std::min<Index>(first + chunk, 300);
      cache.append(positions(x.k, first, end), positions(x.v, first, end));
      ASSERT_TRUE(same_bits(attention(positions(x.q, first, end), cache, {.causal = true}),
                            positions(want, first, end)))
          << "from position " << first;
    }
  }
}

// P-1, P-5
TEST_P(Int8Cache, KeepsZerosAndHidesOrForgetsWhatIsNotFinite) {
  const AttentionCase x({1, 3, 21, 2, 2, 64});
  const Tensor zero = filled({1, 1, 2, 64}, 0);
  KvCache cache(DType::kInt8);
  cache.append(zero, zero);
  EXPECT_TRUE(exact(attention(x.q, cache), filled({1, 3, 2, 64}, 0)));
  cache.append(x.k, x.v);
  const Tensor before = attention(x.q, cache);
  const Tensor earlier = attention(positions(x.q, 0, 2), cache, {.causal = true});
  for (const double bad : {HUGE_VAL, std::nan("")}) {
    cache.append(zero, with_element(zero, 3, bad));
    const Tensor got = attention(x.q, cache, {.causal = true});
    EXPECT_TRUE(within_l2(positions(got, 0, 2), earlier, 1e-6));
    EXPECT_TRUE(std::isnan(positions(got, 2, 3).to_vector<float>()[3]));
    cache.append(filled({1, 40, 2, 64}, bad), filled({1, 40, 2, 64}, bad));
    cache.truncate(22);
    EXPECT_TRUE(same_bits(attention(x.q, cache), before));
  }
}

}  // namespace
}  // namespace nybble::testing
