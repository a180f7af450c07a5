// G-31 to G-37, and P-23.

#include <cmath>

#include "nybble/nybble.h"
#include "support/compare.h"
#include "support/data.h"
#include "support/targets.h"

namespace nybble::testing {
namespace {

NYBBLE_TARGET_SUITE(Elementwise);

Tensor data(double low, double high, std::uint64_t seed = 7) {
  return RandomData(seed).uniform({10, 100}, low, high);
}

Values each(const Tensor& x, double (*f)(double)) {
  Values values(x);
  for (double& value : values.real) value = f(value);
  return values;
}

TEST_P(Elementwise, DividesAndInverts) {  // G-31
  const Tensor a = data(0, 0.01);
  const Tensor b = data(0, 0.01, 8);
  Values quotients(a);
  const Values divisors(b);
  for (Index i = 0; i < a.size(); ++i) quotients.real[i] /= divisors.real[i];
  EXPECT_TRUE(within_ulp(a / b, quotients));
  EXPECT_TRUE(within_ulp(reciprocal(a), each(a, [](double v) { return 1 / v; })));
}

TEST_P(Elementwise, Exponentiates) {  // G-32
  EXPECT_TRUE(within_ulp(exp(data(-1, 9)), each(data(-1, 9), std::exp)));
  EXPECT_TRUE(within_ulp(power(data(0.1, 2.1), 3),
                         each(data(0.1, 2.1), [](double v) { return v * v * v; })));
}

TEST_P(Elementwise, TakesLogarithmsRootsAndMagnitudes) {  // G-33
  const Tensor x = data(1e-4, 10 + 1e-4);
  EXPECT_TRUE(within_ulp(log(x), each(x, std::log)));
  EXPECT_TRUE(within_ulp(sqrt(x), each(x, std::sqrt)));
  EXPECT_TRUE(within_ulp(abs(x - 5), each(x - 5, std::fabs)));
}

TEST_P(Elementwise, TakesSinesAndCosines) {  // G-34
  EXPECT_TRUE(within_abs(sin(data(-5, 5)), each(data(-5, 5), std::sin), 1e-3));
  EXPECT_TRUE(within_abs(cos(data(-5, 5)), each(data(-5, 5), std::cos), 1e-3));
}

TEST_P(Elementwise, ClampsToEitherBoundOrBoth) {  // G-35
  const Tensor x = data(-1, 9);
  EXPECT_TRUE(
      exact(clamp(x, 0, 6), each(x, [](double v) { return std::fmin(std::fmax(v, 0), 6); })));
  EXPECT_TRUE(exact(clamp(x, std::nullopt, 6), each(x, [](double v) { return std::fmin(v, 6); })));
  EXPECT_TRUE(exact(clamp(x, 0, std::nullopt), each(x, [](double v) { return std::fmax(v, 0); })));
}

TEST_P(Elementwise, Fills) {  // G-36
  const Shape shape = {11, 10, 9, 8};
  const Values tens(std::vector<double>(11 * 10 * 9 * 8, 10), shape);
  EXPECT_TRUE(exact(full(shape, 10.0, {}, target_device()), tens));
  const Tensor x = counting(shape);
  assign(x, 10);
  EXPECT_TRUE(exact(x, tens));
}

TEST_P(Elementwise, ConvertsSwapsAndCopiesOffsetViews) {  // G-37
  // Halfway between neighbours, the even one wins.
  for (const auto& [dtype, step] :
       {std::pair{DType::kFloat16, 0x1p-10}, {DType::kBFloat16, 0x1p-7}}) {
    const Tensor x =
        tabulate({41}, [step](Index i) { return 1 + static_cast<double>(i) * step / 4; });
    const Tensor want = tabulate(
        {41}, [step](Index i) { return 1 + std::rint(static_cast<double>(i) / 4) * step; });
    EXPECT_TRUE(same_bits(x.cast(dtype).cast(DType::kFloat32), want));
  }
  for (const DType dtype : kThreeFloats) {
    const Tensor x = counting({12, 20}, 0, dtype);
    const Tensor swapped = swapaxes(x, 0, 1).copy();
    EXPECT_TRUE(exact(swapped, tabulate({20, 12}, [](Index i) { return i % 12 * 20 + i / 12; })));
    const Tensor sample = slice(x, {7, 13}, {8, 14}, {1, 1});
    EXPECT_TRUE(exact(sample.to("cpu").cast(DType::kFloat32), {153}));
  }
}

TEST_P(Elementwise, SaturatesAndSquaresWithoutNan) {  // P-23
  EXPECT_TRUE(exact(tanh(from_values({100, -100}, {2})), {1, -1}));
  EXPECT_TRUE(exact(gelu(from_values({-20, 20}, {2}), GeluForm::kTanh), {0, 20}));
  EXPECT_TRUE(exact(power(filled({2}, -2), from_values({2, 3}, {2})), {4, -8}));
}

}  // namespace
}  // namespace nybble::testing
