#include "core/half.h"

#include <cmath>
#include <limits>
#include <numeric>

#include "support/compare.h"
#include "support/data.h"
#include "support/golden.h"

namespace nybble::testing {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

struct HalfType {
  const char* name;
  DType dtype;
  int fraction_bits;

  int infinity_bits() const { return 0x7FFF >> fraction_bits << fraction_bits; }

  // By IEEE 754's definition. Infinity's pattern gives the power of two that it stands in for.
  double magnitude(int bits) const {
    const int exponent = bits >> fraction_bits;
    const int bias = (1 << (14 - fraction_bits)) - 1;
    const int fraction = bits % (1 << fraction_bits) + (exponent > 0 ? 1 << fraction_bits : 0);
    return std::ldexp(fraction, std::max(exponent, 1) - bias - fraction_bits);
  }

  double value(int bits) const {
    const int low = bits & 0x7FFF;
    if (low > infinity_bits()) return std::nan("");
    return (bits == low ? 1 : -1) * (low == infinity_bits() ? kInfinity : magnitude(low));
  }

  Tensor from_bits(const std::vector<std::uint16_t>& bits) const {
    return from_bytes(bits.data(), std::ssize(bits), dtype, {std::ssize(bits)}, target_device());
  }
};

constexpr HalfType kTypes[] = {{"f16", DType::kFloat16, 10}, {"bf16", DType::kBFloat16, 7}};

NYBBLE_TARGET_SUITE(HalfFloats);

TEST_P(HalfFloats, MatchPyTorch) {
  for (const HalfType& type : kTypes) {
    const GoldenCase golden("scalars", type.name);
    const Tensor input = golden["input"].to(target_device());
    const auto codes = golden["codes"].to_vector<std::uint8_t>();
    const Tensor want =
        from_bytes(codes.data(), input.size(), type.dtype, input.shape(), target_device());
    EXPECT_TRUE(same_bits(input.cast(type.dtype), want));
    EXPECT_TRUE(same_bits(want.cast(DType::kFloat32), golden["dequant"]));
  }
}

TEST_P(HalfFloats, EveryPatternWidensExactlyAndComesBack) {
  std::vector<std::uint16_t> patterns(65536);
  std::iota(patterns.begin(), patterns.end(), 0);
  for (const HalfType& type : kTypes) {
    const Tensor all = type.from_bits(patterns);
    const Tensor want = tabulate({65536}, [&](Index bits) { return type.value(bits); });
    EXPECT_TRUE(same_bits(all.cast(DType::kFloat32), want));
    for (const DType wide : held_dtypes({DType::kFloat64}))
      EXPECT_TRUE(same_bits(all.cast(wide), want.cast(wide)));
    EXPECT_TRUE(same_bits(want.cast(type.dtype), all));
  }
}

// A float64 next to a tie would become the tie itself if it passed through float32.
TEST_P(HalfFloats, EveryTieGoesToEvenAndItsNeighboursToTheNearest) {
  for (const HalfType& type : kTypes) {
    std::vector<float> floats;
    std::vector<double> doubles;
    std::vector<std::uint16_t> want;
    for (int bits = 0; bits < type.infinity_bits(); ++bits) {
      const double tie = (type.magnitude(bits) + type.magnitude(bits + 1)) / 2;
      const auto narrow = static_cast<float>(tie);
      floats.insert(floats.end(),
                    {std::nextafter(narrow, 0.F), narrow, std::nextafter(narrow, HUGE_VALF)});
      doubles.insert(doubles.end(), {std::nextafter(tie, 0), tie, std::nextafter(tie, kInfinity)});
      for (const int code : {bits, bits + bits % 2, bits + 1}) want.push_back(code);
    }
    EXPECT_TRUE(
        same_bits(tensor(floats).to(target_device()).cast(type.dtype), type.from_bits(want)));
    EXPECT_TRUE(same_bits(tensor(doubles).cast(type.dtype), type.from_bits(want)));
  }
}

TEST(HalfScalars, ANanWithOnlyLowBitsSetStaysNan) {
  const auto nan = std::bit_cast<float>(0x7F80'0001U);
  EXPECT_TRUE(std::isnan(static_cast<float>(Float16(nan))));
  EXPECT_TRUE(std::isnan(static_cast<float>(BFloat16(nan))));
}

}  // namespace
}  // namespace nybble::testing
