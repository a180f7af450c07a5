// Every other test trusts these comparisons to fail.

#include "support/compare.h"

#include <cmath>

#include "support/data.h"
#include "support/errors.h"

namespace nybble::testing {
namespace {

TEST(Comparisons, NameTheFirstBadElement) {
  const Tensor x = counting({2, 3});
  EXPECT_THAT(exact(with_element(x, 4, 9), x).message(),
              ::testing::HasSubstr("at [1, 1] of [2, 3]: got 9, want 4"));
}

TEST(Comparisons, SeeShapesCountsAndDTypes) {
  EXPECT_FALSE(exact(counting({2, 3}), counting({3, 2})));
  EXPECT_FALSE(within_l2(counting({2}), {0, 1, 2}, 1));
  EXPECT_FALSE(same_bits(counting({2}), counting({2}, 0, DType::kFloat64)));
}

TEST(Comparisons, FailOnNanAndOnALostInfinity) {
  for (const double bad : {std::nan(""), HUGE_VAL}) {
    EXPECT_FALSE(within_rel({1, bad}, {1, 2}, 10));
    EXPECT_FALSE(within_ulp({1, 2}, {1, bad}));
    EXPECT_FALSE(within_l2({1, bad}, {1, 2}, 10));
  }
  EXPECT_FALSE(exact({std::nan("")}, {std::nan("")}));
}

TEST(Comparisons, SameBitsSeesWhatFloat64Hides) {
  EXPECT_FALSE(same_bits(filled({1}, 0.0), filled({1}, -0.0)));
  EXPECT_FALSE(same_bits(tensor<Index>({INT64_MAX}), tensor<Index>({INT64_MAX - 1})));
  EXPECT_FALSE(same_bits(tensor<std::complex<float>>({{1, 2}, {0, 0}}),
                         tensor<std::complex<float>>({{1, 3}, {0, 0}})));
}

TEST(Comparisons, HoldTheirTolerances) {
  EXPECT_TRUE(within_ulp({4 + 128 * 0x1p-21}, {4}));
  EXPECT_FALSE(within_ulp({4 + 129 * 0x1p-21}, {4}));
  EXPECT_TRUE(within_rel({101}, {100}, 0.01));
  EXPECT_FALSE(within_rel({102}, {100}, 0.01));
  EXPECT_TRUE(within_l2({3, 4.5}, {3, 4}, 0.11));
  EXPECT_FALSE(within_l2({3, 4.5}, {3, 4}, 0.09));
}

}  // namespace
}  // namespace nybble::testing
