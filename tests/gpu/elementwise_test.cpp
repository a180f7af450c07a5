// Elementwise kernels against the C library and the CPU, on ordinary and special values.

#include <algorithm>
#include <cmath>
#include <limits>

#include "gpu/gpu_suite.h"
#include "nybble/nybble.h"
#include "support/compare.h"
#include "support/data.h"
#include "support/errors.h"

namespace nybble::testing {
namespace {

using Limits = std::numeric_limits<float>;

struct BinaryRow {
  const char* name;
  Tensor (*apply)(const Tensor&, const Tensor&);
};

#define BINARY(name) #name, [](const Tensor& p, const Tensor& q) { return name(p, q); }

// Every pair of `values`, as a column and a row.
std::pair<Tensor, Tensor> all_pairs(const Tensor& values) {
  return {expand_dims(values, 1), values};
}

Tensor with_both_signs(const Tensor& x) { return concatenate({x, -x}); }

Tensor special_floats() {
  return with_both_signs(tensor({0.F, 0.5F, 1.F, 2.F, 3.F, 2.5F, 16777215.F, 1e10F, Limits::max(),
                                 Limits::infinity(), Limits::quiet_NaN()}));
}

// Any bits at all, so subnormals too.
Tensor any_floats(Index count, std::uint64_t seed = 7) {
  const Tensor bits = RandomData(seed).integers({count}, INT32_MIN, INT32_MAX, DType::kInt32);
  return from_bytes(bits.data(), count, DType::kFloat32, {count});
}

// Within `ulps` steps of float32, and with the same NaNs, infinities and signs.
AssertionResult near(const Tensor& got, const Tensor& want, double ulps) {
  const auto ours = got.to_vector<float>();
  const auto exact = want.to_vector<double>();
  for (std::size_t i = 0; i < ours.size(); ++i) {
    if (std::isnan(ours[i]) && std::isnan(exact[i])) continue;
    const double step = std::ldexp(1, std::max(std::ilogb(exact[i]), -126) - 23);
    const double error =
        ours[i] == static_cast<float>(exact[i]) ? 0 : std::abs(ours[i] - exact[i]) / step;
    if (!(error <= ulps) || std::signbit(ours[i]) != std::signbit(exact[i])) {
      return ::testing::AssertionFailure() << "element " << i << " is " << ours[i] << ", not "
                                           << exact[i] << ": " << error << " ulps";
    }
  }
  return ::testing::AssertionSuccess();
}

NYBBLE_GPU_SUITE(GpuUnary);

TEST_P(GpuUnary, KeepsToAFewUlpsOfFloat64) {
  const struct {
    const char* name;
    Tensor (*apply)(const Tensor&);
    double (*exact)(double);
    double ulps;
  } rows[] = {
      {"sqrt", sqrt, std::sqrt, 0},
      {"rsqrt", rsqrt, [](double x) { return 1 / std::sqrt(x); }, 2},
      {"exp", exp, std::exp, 1},
      {"expm1", expm1, std::expm1, 4},
      {"log", log, std::log, 1},
      {"log2", log2, std::log2, 1},
      {"log10", log10, std::log10, 1},
      {"log1p", log1p, std::log1p, 4},
      {"sin", sin, std::sin, 2},
      {"cos", cos, std::cos, 2},
      {"tan", tan, std::tan, 4},
      {"arcsin", arcsin, std::asin, 4},
      {"arccos", arccos, std::acos, 4},
      {"arctan", arctan, std::atan, 4},
      {"sinh", sinh, std::sinh, 4},
      {"cosh", cosh, std::cosh, 2},
      {"tanh", tanh, std::tanh, 4},
      {"erf", erf, std::erf, 4},
      {"sigmoid", sigmoid, [](double x) { return 1 / (1 + std::exp(-x)); }, 4},
  };
  RandomData random;
  // The last is the float nearest to a multiple of pi / 2.
  const Tensor x =
      concatenate({special_floats(), any_floats(20'000), random.uniform({20'000}, -2, 2),
                   random.uniform({10'000}, -110, 110), tensor({0x1.f37c8ap+95F})});
  for (const auto& row : rows) {
    std::vector<double> want = x.to_vector<double>();
    std::ranges::transform(want, want.begin(), row.exact);
    EXPECT_TRUE(near(row.apply(on_device(x)), tensor(want), row.ulps)) << row.name;
  }
}

TEST_P(GpuUnary, ActivationsKeepTheirTails) {
  const Tensor x = RandomData().uniform({5000}, -8, 8);
  const Tensor wide = x.cast(DType::kFloat64);
  EXPECT_TRUE(near(silu(on_device(x)), silu(wide), 4));
  // The exponential magnifies the rounding of its argument, which reaches 50.
  for (const GeluForm form : {GeluForm::kExact, GeluForm::kTanh})
    EXPECT_TRUE(near(gelu(on_device(x), form), gelu(wide, form), 200));
}

NYBBLE_GPU_SUITE(GpuBinary);

TEST_P(GpuBinary, GivesTheCpusBitsForFloats) {
  constexpr BinaryRow kRows[] = {
      {BINARY(divide)}, {BINARY(rem)},  {BINARY(maximum)},   {BINARY(minimum)},
      {BINARY(equal)},  {BINARY(less)}, {BINARY(not_equal)}, {BINARY(less_equal)},
  };
  const auto [a, b] = all_pairs(concatenate({special_floats(), any_floats(300)}));
  for (const BinaryRow& row : kRows)
    EXPECT_TRUE(same_bits(row.apply(on_device(a), on_device(b)), row.apply(a, b))) << row.name;

  // These also add, which flushes subnormals on some devices.
  const auto [c, d] = all_pairs(concatenate({special_floats(), RandomData().normal({100})}));
  EXPECT_TRUE(same_bits(remainder(on_device(c), on_device(d)), remainder(c, d)));
  EXPECT_TRUE(same_bits(floor_divide(on_device(c), on_device(d)), floor_divide(c, d)));
}

TEST_P(GpuBinary, PowersAndAnglesKeepToAFewUlpsOfFloat64) {
  RandomData random;
  const auto [a, b] = all_pairs(concatenate(
      {special_floats(), any_floats(100), random.normal({100}), random.uniform({100}, 0.5, 1.5),
       random.uniform({100}, -300, 300), tensor({1.0000001F, 0.99999994F, 3e8F})}));
  for (const BinaryRow& row : {BinaryRow{BINARY(power)}, {BINARY(arctan2)}}) {
    const Tensor want = row.apply(a.cast(DType::kFloat64), b.cast(DType::kFloat64));
    EXPECT_TRUE(near(row.apply(on_device(a), on_device(b)), want, 4)) << row.name;
  }
}

TEST_P(GpuBinary, WholePowersAndTheirLogarithmsAreExact) {
  std::vector<float> bases;
  std::vector<float> exponents;
  std::vector<double> powers;
  for (int base = 2; base <= 4096; ++base) {
    for (int exponent = 1; std::pow(base, exponent) <= 0x1p24; ++exponent) {
      bases.push_back(static_cast<float>(-base));
      exponents.push_back(static_cast<float>(exponent));
      powers.push_back(std::pow(-base, exponent));
    }
  }
  EXPECT_TRUE(exact(power(on_device(tensor(bases)), on_device(tensor(exponents))), powers));
  const Tensor counts = on_device(counting({11}));
  EXPECT_TRUE(exact(log10(power(10, counts)), counts));
  EXPECT_TRUE(exact(log2(power(2, counts * -14)), counts * -14));
}

// The ends of every dtype and their neighbours, shift counts, and values of every length.
Tensor integers(DType dtype) {
  std::vector<Index> values = {INT64_MIN, INT64_MAX, 0, 3, 31, 33, 63, 65};
  RandomData random;
  for (const int bits : {1, 3, 4, 5, 6, 7, 8, 15, 16, 31, 32, 33, 47, 62}) {
    const Index end = Index{1} << bits;
    values.insert(values.end(), {end, end - 1, -end, 1 - end, random.integer(-end, end)});
  }
  return tensor(values).cast(dtype);
}

NYBBLE_GPU_SUITE(GpuIntegers);

TEST_P(GpuIntegers, WrapAsOnTheCpu) {
  constexpr Tensor (*kUnary[])(const Tensor&) = {negative, abs, sign, bitwise_not};
  constexpr BinaryRow kBinary[] = {
      {BINARY(add)},        {BINARY(subtract)},    {BINARY(multiply)},   {BINARY(maximum)},
      {BINARY(minimum)},    {BINARY(bitwise_and)}, {BINARY(bitwise_or)}, {BINARY(bitwise_xor)},
      {BINARY(left_shift)}, {BINARY(right_shift)}, {BINARY(equal)},      {BINARY(not_equal)},
      {BINARY(less)},       {BINARY(less_equal)},
  };
  constexpr BinaryRow kDivisions[] = {{BINARY(floor_divide)}, {BINARY(remainder)}, {BINARY(rem)}};
  for (const DType dtype : {DType::kInt8, DType::kInt32, DType::kInt64}) {
    SCOPED_TRACE(dtype);
    const auto [a, b] = all_pairs(integers(dtype));
    const auto check = [&x = a](const BinaryRow& row, const Tensor& y) {
      EXPECT_TRUE(same_bits(row.apply(on_device(x), on_device(y)), row.apply(x, y))) << row.name;
    };
    for (const auto apply : kUnary) EXPECT_TRUE(same_bits(apply(on_device(b)), apply(b)));
    for (const BinaryRow& row : kBinary) check(row, b);
    for (const BinaryRow& row : kDivisions) check(row, where(b == 0, 1, b));
    check({BINARY(power)}, maximum(b, 0));
  }
}

TEST_P(GpuIntegers, Uint8HasNoSign) {
  const auto [a, b] = all_pairs(maximum(integers(DType::kUInt8), 1));
  for (const BinaryRow& row : {BinaryRow{BINARY(right_shift)}, {BINARY(less)}, {BINARY(remainder)}})
    EXPECT_TRUE(same_bits(row.apply(on_device(a), on_device(b)), row.apply(a, b))) << row.name;
}

TEST_P(GpuIntegers, ABadDivisorOrExponentIsAnError) {
  for (const DType dtype : {DType::kInt8, DType::kInt64}) {
    const Tensor x = on_device(counting({3}, 0, dtype));
    // Uploaded values may be known to the host, and computed ones are not.
    for (const Tensor& b : {x, x * 2}) {
      EXPECT_ERROR(floor_divide(x, b), ValueError, "division by zero");
      EXPECT_ERROR(power(x, -b), ValueError, "negative power");
      EXPECT_TRUE(exact(rem(slice(x, 0, 1, 3) * 0, slice(b, 0, 1, 3)), {0, 0}));
    }
  }
}

TEST_P(GpuBinary, WritesInPlaceBetweenItsNeighbours) {
  for (const DType dtype : {DType::kInt8, DType::kFloat16, DType::kInt64}) {
    const auto update = [&](Device device) {
      const Tensor x = counting({5, 7}, 0, dtype).to(device);
      slice(flatten(x), 0, 4, 15) *= 2;
      slice(transpose(x), 0, 1, 6, 2) += 3;
      return where(x > 20, x, flip(x));
    };
    EXPECT_TRUE(same_bits(update(gpu()), update("cpu"))) << dtype;
  }
}

}  // namespace
}  // namespace nybble::testing
