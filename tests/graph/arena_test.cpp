#include "graph/arena.h"

#include <gtest/gtest.h>

#include "support/data.h"
#include "support/errors.h"

namespace nybble::testing {
namespace {

TEST(Arena, SeparatesWhatLivesTogetherAndCountsThePeak) {
  RandomData random;
  constexpr Index kSteps = 700;  // Several of the planner's spans.
  std::vector<Lifetime> lifetimes;
  for (int i = 0; i < 400; ++i) {
    const Index first = random.integer(0, kSteps - 1);
    const Index length = random.integer(0, i % 8 == 0 ? kSteps : 20);
    lifetimes.push_back({random.integer(1, 5000), first, std::min(first + length, kSteps - 1)});
  }
  const ArenaPlan plan = plan_arena(lifetimes);

  std::vector<Index> live(kSteps);
  for (std::size_t i = 0; i < lifetimes.size(); ++i) {
    const Lifetime& a = lifetimes[i];
    for (Index step = a.first; step <= a.last; ++step) live[step] += a.bytes;
    ASSERT_EQ(plan.offsets[i] % kArenaAlignment, 0);
    ASSERT_LE(plan.offsets[i] + a.bytes, plan.bytes);
    for (std::size_t j = 0; j < i; ++j) {
      const Lifetime& b = lifetimes[j];
      if (a.last < b.first || b.last < a.first) continue;
      ASSERT_TRUE(plan.offsets[i] + a.bytes <= plan.offsets[j] ||
                  plan.offsets[j] + b.bytes <= plan.offsets[i]);
    }
  }
  EXPECT_EQ(plan.peak_live_bytes, std::ranges::max(live));
}

TEST(Arena, AChainTakesTwoBlocks) {
  std::vector<Lifetime> chain(1000);
  for (Index i = 0; i < 1000; ++i) chain[i] = {640, i, i + 1};
  EXPECT_EQ(plan_arena(chain).bytes, 1280);
  EXPECT_EQ(plan_arena({}).bytes, 0);
}

TEST(Arena, RefusesSizesThatOverflow) {
  EXPECT_ERROR(plan_arena(std::vector<Lifetime>(5, {Index{1} << 61, 0, 0})), MemoryError, "bytes");
}

}  // namespace
}  // namespace nybble::testing
