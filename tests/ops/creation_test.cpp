// Making tensors, at random or not, and printing them.

#include <cmath>
#include <sstream>

#include "core/philox.h"
#include "nybble/nybble.h"
#include "support/compare.h"
#include "support/data.h"
#include "support/errors.h"
#include "support/targets.h"

namespace nybble::testing {
namespace {

NYBBLE_TARGET_SUITE(Making);

TEST_P(Making, CountsAndSpaces) {
  const Device device = target_device();
  constexpr DType kFloat = DType::kFloat32;
  EXPECT_TRUE(
      same_bits(arange(5, -2, -3, {}, device), from_values({5, 2, -1}, {3}, DType::kInt64)));
  EXPECT_TRUE(same_bits(arange(0, 1, 0.25, {}, device), from_values({0, 0.25, 0.5, 0.75}, {4})));
  EXPECT_EQ(arange(3, 1, 1, {}, device).size(), 0);
  EXPECT_EQ(arange(INT64_MIN, INT64_MAX, INT64_MAX, {}, device).to_vector<Index>(),
            (std::vector<Index>{INT64_MIN, -1, INT64_MAX - 1}));
  EXPECT_TRUE(exact(linspace(1, 2, 3, kFloat, device), {1, 1.5, 2}));
  EXPECT_TRUE(exact(linspace(1, 2, 1, kFloat, device), {1}));
  EXPECT_TRUE(exact(eye(2, 3, 1, kFloat, device), from_values({0, 1, 0, 0, 0, 1}, {2, 3})));
}

TEST_P(Making, ASeedFixesTheValuesOnAnyDevice) {
  const auto draw = [](Device device) {
    Rng rng(1);
    return std::vector{uniform(rng, {50}, DType::kFloat16, device),
                       normal(rng, {50}, DType::kFloat32, device),
                       randint(rng, -2, 4, {50}, DType::kInt8, device),
                       bernoulli(rng, 0.3, {50}, device), permutation(rng, 50, device)};
  };
  const std::vector<Tensor> got = draw(target_device());
  const std::vector<Tensor> want = draw("cpu");
  for (std::size_t i = 0; i < got.size(); ++i) EXPECT_TRUE(same_bits(got[i], want[i])) << i;
}

TEST(Creation, RefusesWhatCannotExist) {
  EXPECT_ERROR(zeros({-1}), ShapeError, "negative");
  EXPECT_ERROR(zeros({1LL << 40, 1LL << 40}), ShapeError, "too large");
  EXPECT_ERROR(zeros({1LL << 50}), MemoryError, "cannot allocate");
  EXPECT_ERROR(arange(0, 1, 0), ValueError, "step");
  EXPECT_ERROR(arange(0, 1e300), ShapeError, "too many");
  EXPECT_ERROR(arange(0, 300, 1, DType::kUInt8), ValueError, "uint8");
  EXPECT_ERROR(full({1}, NAN, DType::kInt32), ValueError, "int32");
  EXPECT_ERROR(from_bytes(nullptr, 2, DType::kInt8, {2}), ValueError, "null address");
}

TEST(Random, PhiloxGivesThePublishedValues) {
  // The known answers of Random123, for an all-zero and an all-one key and counter.
  EXPECT_THAT(philox(0, 0, 0), ::testing::ElementsAre(0xE169C58D'6627E8D5, 0x9B00DBD8'BC57AC4C));
  EXPECT_THAT(philox(~0ULL, ~0ULL, ~0ULL),
              ::testing::ElementsAre(0x41C83B0E'408F276D, 0x6D5451FD'A20BC7C6));
}

TEST(Random, ASeedFixesTheValuesOnAnyThreadCount) {
  const auto draw = [](std::uint64_t seed, int count) {
    const ScopedThreads threads(count);
    Rng rng(seed);
    const Tensor first = normal(rng, {5000});
    EXPECT_FALSE(any(first == normal(rng, {5000})).item<bool>());
    return first;
  };
  EXPECT_TRUE(same_bits(draw(1, 1), draw(1, 3)));
  EXPECT_FALSE(any(draw(1, 1) == draw(2, 1)).item<bool>());
}

TEST(Random, HasTheRightMomentsAndRanges) {
  constexpr Index kCount = 40'000;
  const double five_sigma = 5 / std::sqrt(kCount);  // Of a mean of values with variance 1.
  Rng rng(0);
  for (const DType dtype : {DType::kFloat32, DType::kFloat64, DType::kComplex64}) {
    const Tensor x = normal(rng, {kCount}, dtype);
    EXPECT_TRUE(within_abs(abs(mean(x)), {0}, five_sigma));
    EXPECT_TRUE(within_abs(var(x), {1}, five_sigma * std::sqrt(2)));
  }
  for (const DType dtype : kThreeFloats) {
    const Tensor x = uniform(rng, {kCount}, dtype).cast(DType::kFloat64);
    EXPECT_TRUE(all((x >= 0) & (x < 1)).item<bool>());
    EXPECT_TRUE(within_abs(mean(x), {0.5}, five_sigma / std::sqrt(12) + 0x1p-9));
  }
  const Tensor dice = randint(rng, -2, 4, {kCount}, DType::kInt8);
  for (int face = -2; face < 4; ++face)
    EXPECT_TRUE(within_abs(mean(dice == face), {1.0 / 6}, five_sigma / 2));
  EXPECT_TRUE(within_abs(mean(bernoulli(rng, 0.3, {kCount})), {0.3}, five_sigma / 2));
  EXPECT_THAT(permutation(rng, 5).to_vector<Index>(),
              ::testing::UnorderedElementsAre(0, 1, 2, 3, 4));
  EXPECT_ERROR(randint(rng, 0, 300, {1}, DType::kUInt8), ValueError, "uint8");
}

std::string text(const Tensor& x) { return (std::ostringstream() << x).str(); }

TEST(Printing, AlignsAndNamesWhatMatters) {
  EXPECT_EQ(text(from_values({1, -2.5, 300, NAN}, {2, 2})),
            "tensor([[  1., -2.5],\n"
            "        [300.,  nan]], dtype=float32)");
  EXPECT_EQ(text(variable(full({}, std::complex(1.0, -2.0)))),
            "tensor(1.-2.j, dtype=complex64, requires_grad=True)");
  EXPECT_EQ(text(arange(2) > 0), "tensor([False,  True], dtype=bool)");
  EXPECT_EQ(text(zeros({0, 3})), "tensor([], shape=[0, 3], dtype=float32)");
  EXPECT_EQ(text(quantize(from_values({0, 127}, {2}), "int8")),
            "tensor([  0., 127.], dtype=float32, format=int8)");
}

TEST(Printing, ShortensLargeTensors) {
  EXPECT_EQ(text(arange(2000)),
            "tensor([   0,    1,    2, ..., 1997, 1998, 1999], shape=[2000], dtype=int64)");
  EXPECT_LT(text(broadcast_to(arange(2), Shape::filled(50, 2))).size(), 1U << 20);
}

}  // namespace
}  // namespace nybble::testing
