#include <algorithm>
#include <random>

#include "nybble/nybble.h"
#include "support/compare.h"
#include "support/data.h"
#include "support/errors.h"
#include "support/reference.h"
#include "support/targets.h"

namespace nybble::testing {
namespace {

const std::vector<DType> kInexact = {DType::kFloat16, DType::kBFloat16,  DType::kFloat32,
                                     DType::kFloat64, DType::kComplex64, DType::kComplex128};

// The same values with the last two axes stored in the other order.
Tensor column_major(const Tensor& x) { return swapaxes(contiguous(swapaxes(x, -1, -2)), -1, -2); }

NYBBLE_TARGET_SUITE(Matmul);
NYBBLE_CPU_SUITE(CpuMatmul);

// I-1, I-2, I-3, I-4
TEST_P(Matmul, Int8IsExact) {
  constexpr struct {
    Index m, k, n;
  } kShapes[] = {{1, 2, 2},         {2, 4, 2},        {1, 128, 128},    {1, 4096, 4096},
                 {4, 2048, 2048},   {16, 4096, 4096}, {32, 4096, 4096}, {64, 4096, 4096},
                 {128, 4096, 4096}, {16, 4096, 8192}, {16, 8192, 4096}, {64, 2048, 4096},
                 {7, 513, 1025},    {33, 4097, 4095}};
  constexpr Index kBytes = 33 << 20;
  std::vector<std::uint64_t> words(kBytes / 8);
  std::ranges::generate(words, std::mt19937_64(7));
  const Tensor bytes = from_bytes(words.data(), kBytes, DType::kInt8, {kBytes}, target_device());
  for (const auto [m, k, full_n] : kShapes) {
    const Index n = full_or(full_n, std::min(full_n, 128 + full_n % 64));
    const Tensor a = reshape(slice(bytes, 0, 0, m * k), {m, k});
    const Tensor b = reshape(slice(bytes, 0, m * k, (m + n) * k), {n, k});
    EXPECT_TRUE(reference::is_int8_product(matmul(a, transpose(b)), a, b)) << Shape{m, k, n};
  }
}

// I-5, P-9
TEST_P(Matmul, Int8NeverSaturates) {
  for (const Index k : {64, 131071}) {
    for (const double left : {-128, 127}) {
      for (const double right : {-128, 127}) {
        const Tensor a = broadcast_to(filled({k}, left, DType::kInt8), {2, k});
        const Tensor b = broadcast_to(filled({k}, right, DType::kInt8), {17, k});
        EXPECT_TRUE(
            same_bits(matmul(a, transpose(b)), filled({2, 17}, left * right * k, DType::kInt32)));
      }
    }
  }
  const Tensor longer = filled({131072}, 1, DType::kInt8);
  EXPECT_ERROR(matmul(longer, longer), ShapeError, "the limit is 131071");
}

TEST_P(Matmul, MatchesTheReferenceInEveryDTypeAndLayout) {
  const struct {
    const char* why;
    Shape a, b;
  } kCases[] = {
      {"one value", {1, 1}, {1, 1}},
      {"ragged edges and several chunks of K", {7, 4201}, {4201, 19}},
      {"several blocks of rows", {1030, 9}, {9, 17}},
      {"two rows, which stream", {2, 710}, {710, 37}},
      {"one column, which streams", {37, 150}, {150, 1}},
      {"few rows, so the transpose is computed", {29, 96}, {96, 83}},
      {"whole panels on both sides", {80, 37}, {37, 64}},
      {"a shared right operand", {2, 3, 5, 40}, {40, 16}},
      {"both batches broadcast", {3, 1, 4, 33}, {2, 33, 18}},
      {"more matrices than threads", {70, 3, 5}, {70, 5, 2}},
      {"no terms", {3, 0}, {0, 4}},
      {"no rows", {0, 5}, {5, 4}},
      {"no matrices", {0, 2, 5}, {1, 5, 4}},
  };
  for (const auto& c : kCases) {
    SCOPED_TRACE(c.why);
    RandomData random;
    const auto check = [](const Tensor& a, const Tensor& b, DType result) {
      SCOPED_TRACE(a.dtype());
      const Tensor got = matmul(a, b);
      EXPECT_EQ(got.dtype(), result);
      EXPECT_TRUE(tight(got, reference::matmul(a, b)));
      EXPECT_TRUE(same_bits(matmul(column_major(a), b), got));
      EXPECT_TRUE(same_bits(matmul(a, column_major(b)), got));
      EXPECT_TRUE(same_bits(matmul(column_major(a), column_major(b)), got));
    };
    for (const DType dtype : held_dtypes(kInexact)) {
      check(random.normal(c.a, dtype), random.normal(c.b, dtype), dtype);
    }
    for (const DType dtype : {DType::kInt16, DType::kInt32, DType::kInt64}) {
      check(random.integers(c.a, -7, 7, dtype), random.integers(c.b, -7, 7, dtype), dtype);
    }
    const auto few_ones = [&](const Shape& shape) {  // So that no sum passes 255.
      return (random.integers(shape, 0, 5) == 0).cast(DType::kUInt8);
    };
    check(few_ones(c.a), few_ones(c.b), DType::kUInt8);
    check(random.integers(c.a, -128, 127, DType::kInt8),
          random.integers(c.b, -128, 127, DType::kInt8), DType::kInt32);
  }
}

// Small integers, so that every dtype is exact.
TEST_P(Matmul, AddsABiasThatBroadcasts) {
  const struct {
    Shape a, b, bias;
  } kCases[] = {{{7, 5}, {5, 70}, {70}},        {{7, 5}, {5, 70}, {7, 1}},
                {{1, 5}, {5, 37}, {37}},        {{16, 32}, {32, 37}, {16, 37}},
                {{2, 3, 5}, {5, 4}, {2, 1, 4}}, {{3, 0}, {0, 4}, {}},
                {{2, 37, 5}, {5}, {37}},        {{5}, {2, 5, 4}, {2, 1}}};
  for (const auto& c : kCases) {
    for (const DType dtype : held_dtypes({DType::kFloat32, DType::kBFloat16, DType::kComplex128,
                                          DType::kInt8, DType::kInt16})) {
      SCOPED_TRACE(::testing::Message() << c.a << c.b << c.bias << dtype);
      RandomData random;
      const Tensor a = random.integers(c.a, -2, 2).cast(dtype);
      const Tensor b = random.integers(c.b, -2, 2).cast(dtype);
      const Tensor bias = random.integers(c.bias, -9, 9);
      const Tensor want = matmul(a, b) + bias.cast(dtype);
      EXPECT_TRUE(exact(matmul(a, b, bias), want));
      if (b.ndim() > 1) {
        EXPECT_TRUE(exact(matmul(a, column_major(b), bias), want));
      }
    }
  }
}

TEST_P(Matmul, AddsTheBiasBeforeRounding) {
  const Tensor ones = filled({257}, 1, DType::kBFloat16);
  EXPECT_TRUE(exact(matmul(ones, ones, filled({}, -256)), {1}));
}

TEST_P(Matmul, NamesABiasThatDoesNotFit) {
  const Tensor a = filled({2, 2}, 1);
  EXPECT_ERROR(matmul(a, a, filled({3}, 1)), ShapeError, "bias of shape [3]");
  EXPECT_ERROR(matmul(a, a, filled({2, 2, 2}, 1)), ShapeError, "the result's, [2, 2]");
  EXPECT_ERROR(matmul(a.cast(DType::kInt8), a.cast(DType::kInt8), a), DTypeError,
               "bias in float32");
}

TEST_P(CpuMatmul, RefusesAComplexBiasForRealOperands) {
  const Tensor a = filled({2, 2}, 1);
  EXPECT_ERROR(matmul(a, a, a.cast(DType::kComplex64)), DTypeError, "bias in complex64");
}

TEST_P(Matmul, BoolsGiveAnyOfBoth) {
  const Tensor a = from_values({1, 1, 0, 1}, {2, 2}, DType::kBool);
  EXPECT_TRUE(same_bits(matmul(a, a), a));
}

TEST_P(Matmul, Int64KeepsEveryBit) {
  const Tensor a = tensor<Index>({(Index{1} << 60) + 1, 3}).to(target_device());
  EXPECT_EQ(matmul(a, filled({2}, 2, DType::kInt64)).item<Index>(), (Index{1} << 61) + 8);
}

TEST_P(Matmul, SumsHalvesInFloat32) {
  for (const DType dtype : {DType::kFloat16, DType::kBFloat16}) {
    const Tensor ones = filled({8192}, 1, dtype);
    EXPECT_TRUE(same_bits(matmul(ones, ones), filled({}, 8192, dtype)));
  }
}

TEST_P(Matmul, TakesPermutedAndSteppedViews) {
  RandomData random;
  const Tensor a = transpose(random.uniform({2, 10, 4, 128}), Axes{0, 2, 1, 3});
  const Tensor b = transpose(random.uniform({2, 64, 4, 128}), Axes{0, 2, 3, 1});
  EXPECT_TRUE(within_ulp(matmul(a, b), reference::matmul(a, b)));
  const Tensor c = slice(a, 3, 1, 128, 2);
  const Tensor d = slice(slice(b, 2, 0, 128, 2), 3, 2, 64, 3);
  EXPECT_TRUE(within_ulp(matmul(c, d), reference::matmul(c, d)));
}

// W-15
TEST_P(Matmul, TreatsVectorsAsNumPyDoes) {
  const Tensor matrix = counting({32, 8});
  const Tensor twos = filled({8}, 2);
  const Tensor want = tabulate({32}, [](Index i) { return 56 + 128 * i; });
  EXPECT_TRUE(exact(matmul(matrix, twos), want));
  EXPECT_TRUE(exact(matmul(twos, transpose(matrix)), want));
  EXPECT_TRUE(exact(matmul(reshape(matrix, {4, 8, 8}), twos), reshape(want, {4, 8})));
}

// Whole panels of float64 must not take the paths of the narrower floats.
TEST_P(CpuMatmul, LinearNarrowsFloat64WeightsForInt8Activations) {
  RandomData random;
  const Tensor x = random.normal({3, 40});
  const Tensor w = random.normal({32, 40}).cast(DType::kFloat64);
  const LinearOptions options{.activations = Activations::kInt8};
  for (const Tensor& stored : {w, column_major(w)}) {
    EXPECT_TRUE(within_l2(linear(x, stored, options), reference::linear(x, w, options), 1e-5));
  }
}

TEST_P(Matmul, PromotesMixedDTypes) {
  const Tensor got = matmul(filled({2}, 0.5, DType::kFloat16), filled({2}, 3, DType::kInt8));
  EXPECT_TRUE(same_bits(got, filled({}, 3, DType::kFloat16)));
}

TEST_P(CpuMatmul, GivesTheSameBitsOnAnyThreads) {
  for (const DType dtype : {DType::kFloat32, DType::kComplex64}) {
    RandomData random;
    const Tensor a = random.normal({5, 20, 300}, dtype);
    const Tensor b = random.normal({5, 300, 70}, dtype);
    const ScopedThreads one(1);
    const Tensor want = matmul(a, b);
    const ScopedThreads several(3);
    EXPECT_TRUE(same_bits(matmul(a, b), want));
  }
}

TEST_P(Matmul, NamesShapesThatDoNotFit) {
  EXPECT_ERROR(matmul(filled({2, 3}, 1), filled({2, 3}, 1)), ShapeError, "[2, 3] and [2, 3]");
  EXPECT_ERROR(matmul(filled({}, 1), filled({1}, 1)), ShapeError, "matmul");
  EXPECT_ERROR(matmul(filled({2, 1, 1}, 1), filled({3, 1, 1}, 1)), ShapeError, "broadcast");
}

TEST_P(Matmul, GradientOfARepeatedHalfOperandIsSummedBeforeItIsRounded) {
  const Tensor a = from_values({300, -300}, {2, 1, 1}, DType::kFloat16);
  const Tensor b = variable(filled({1, 1, 1}, 1, DType::kFloat16));
  EXPECT_TRUE(same_bits(matmul(a, b), a));
  EXPECT_TRUE(exact(vjp(matmul(a, b), b, filled({2, 1, 1}, 300, DType::kFloat16)), {0}));
}

}  // namespace
}  // namespace nybble::testing
