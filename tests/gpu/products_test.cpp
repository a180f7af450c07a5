// What is particular to the product kernels: the edges of tiles, slices of a long depth, and the
// rounding of activations.

#include <cmath>

#include <gtest/gtest.h>

#include "gpu/gpu_suite.h"
#include "nybble/nybble.h"
#include "support/compare.h"
#include "support/data.h"
#include "support/reference.h"

namespace nybble::testing {
namespace {

const LinearOptions kInt8Activations{.activations = Activations::kInt8};

// Sums of these are exact in any order.
Tensor small_integers(RandomData& random, const Shape& shape, DType dtype = DType::kFloat32) {
  return random.integers(shape, -3, 3).cast(dtype);
}

AssertionResult has_the_cpus_bits(const Tensor& a, const Tensor& b,
                                  const std::optional<Tensor>& bias = {}) {
  return same_bits(matmul(a, b, bias),
                   matmul(a.to("cpu"), b.to("cpu"), bias ? std::optional(bias->to("cpu")) : bias))
         << " for " << a.dtype() << ' ' << a.shape() << " and " << b.shape();
}

NYBBLE_GPU_SUITE(GpuMatmul);

TEST_P(GpuMatmul, IsExactOnEachSideOfEveryTile) {
  constexpr struct {
    Index m, n, k;
  } kSizes[] = {{4, 257, 128}, {5, 9, 129},  {8, 7, 4097},  {9, 9, 31},
                {64, 65, 32},  {63, 64, 65}, {577, 129, 3}, {65, 8, 33}};
  RandomData random;
  for (const DType dtype : {DType::kFloat32, DType::kInt8, DType::kInt32}) {
    for (const auto [m, n, k] : kSizes) {
      EXPECT_TRUE(has_the_cpus_bits(on_device(small_integers(random, {m, k}, dtype)),
                                    transpose(on_device(small_integers(random, {n, k}, dtype))),
                                    on_device(small_integers(random, {m, n}, dtype))));
    }
  }
}

TEST_P(GpuMatmul, ReadsNothingOutsideAView) {
  RandomData random;
  // A view of ordinary values, among NaN.
  const auto framed = [&](Index rows, Index columns) {
    const Tensor frame = on_device(filled({rows + 8, 48}, NAN));
    const Tensor view = slice(slice(frame, 0, 4, 4 + rows), 1, 4, 4 + columns);
    assign(view, on_device(small_integers(random, {rows, columns})));
    return view;
  };
  for (const Index rows : {2, 11}) {
    EXPECT_TRUE(has_the_cpus_bits(framed(rows, 37), transpose(framed(10, 37))));
    EXPECT_TRUE(has_the_cpus_bits(transpose(framed(37, rows)), framed(37, 10)));
    EXPECT_TRUE(has_the_cpus_bits(flip(framed(rows, 37), 1), flip(framed(37, 10), 0)));
  }
}

// Unsliced, the first and the last two would take an invocation past the limit on loops.
TEST_P(GpuMatmul, CutsALongDepthIntoSlices) {
  constexpr struct {
    DType dtype;
    Index m, k;
  } kCases[] = {{DType::kFloat32, 9, 150'001},
                {DType::kFloat16, 1, 150'001},
                {DType::kInt8, 9, 131'071},
                {DType::kInt32, 9, 40'001},
                {DType::kInt32, 4, 500'001}};
  RandomData random;
  for (const auto [dtype, m, k] : kCases) {
    EXPECT_TRUE(has_the_cpus_bits(on_device(small_integers(random, {m, k}, dtype)),
                                  transpose(on_device(small_integers(random, {m, k}, dtype))),
                                  on_device(small_integers(random, {m}, dtype))));
  }
}

TEST_P(GpuMatmul, AddsSlicesInTurnWhereOneFillsTheDevice) {
  RandomData random;
  const auto batch = [&](const Shape& shape) {
    return broadcast_to(on_device(small_integers(random, shape)), {128, shape[0], shape[1]});
  };
  EXPECT_TRUE(has_the_cpus_bits(batch({1, 65'600}), transpose(batch({2, 65'600}), Axes{0, 2, 1}),
                                on_device(small_integers(random, {128, 1, 2}))));
}

TEST_P(GpuMatmul, WrapsIntegersAsTheCpuDoes) {
  RandomData random;
  constexpr Index kLarge = Index{1} << 50;
  for (const DType dtype : {DType::kBool, DType::kUInt8, DType::kInt32, DType::kInt64}) {
    const Tensor x = on_device(random.integers({10, 5}, -kLarge, kLarge)).cast(dtype);
    EXPECT_TRUE(has_the_cpus_bits(x, transpose(x)));
    EXPECT_TRUE(has_the_cpus_bits(transpose(x), x));
  }
}

TEST_P(GpuMatmul, GivesTheSameBitsTwice) {
  RandomData random;
  const Tensor b = transpose(on_device(random.normal({20, 40'000})));
  for (const Index rows : {1, 9}) {
    const Tensor a = on_device(random.normal({rows, 40'000}));
    EXPECT_TRUE(same_bits(matmul(a, b), matmul(a, b)));
  }
}

NYBBLE_GPU_SUITE(GpuLinear);

// An identity shows each code times its scale.
TEST_P(GpuLinear, RoundsActivationsToTheCpusCodesAndScales) {
  RandomData random;
  // Every magnitude, and values at which the two divisions decide a tie.
  const Tensor powers = tabulate({200, 1}, [](Index i) { return std::ldexp(1, i - 100); });
  const Tensor ties = (random.integers({200, 64}, -254, 254).cast(DType::kFloat32) / 254);
  const Tensor x = where(counting({64}) == 0, 1, ties) * random.uniform({200, 1}, 1, 2) * powers;
  const Tensor identity = eye(64);
  for (const Tensor& w :
       {identity, quantize(127 * identity, "int8"), quantize(127 * identity, "q8_0")}) {
    EXPECT_TRUE(same_bits(linear(on_device(x), on_device(w), kInt8Activations),
                          linear(x, w, kInt8Activations)));
  }
}

TEST_P(GpuLinear, FindsThePeakOfALongRow) {
  RandomData random;
  constexpr Index kDepth = 70'016;
  const Tensor x = with_element(random.normal({2, kDepth}), kDepth - 1, 100);
  const Tensor w = quantize(random.normal({3, kDepth}), "int8");
  EXPECT_TRUE(tight(linear(on_device(x), on_device(w), kInt8Activations),
                    reference::linear(x, w, kInt8Activations)));
}

TEST_P(GpuLinear, KeepsADecoderThatLoopsWithinTheLimit) {
  RandomData random;
  const Tensor x = random.normal({9, 1 << 17});
  const Tensor w = quantize(counting({1, 1 << 17}) / (1 << 17), "palette4");
  EXPECT_TRUE(tight(linear(on_device(x), on_device(w)), reference::linear(x, w)));
}

TEST_P(GpuLinear, DifferentiatesThroughAPackedWeight) {
  RandomData random;
  const Tensor w = quantize(random.normal({1100, 96}), "q4_0");
  const Tensor g = random.normal({66, 1100});
  const Tensor x = variable(on_device(random.normal({66, 96})));
  const auto gradient = [&](const Tensor& weight) {
    return vjp(linear(x, weight), x, on_device(g));
  };
  EXPECT_TRUE(tight(gradient(on_device(w)), reference::matmul(g, w.dequantize())));
  EXPECT_TRUE(same_bits(gradient(pack(on_device(w))), gradient(on_device(w))));
}

// The shape chooses the kernel, and so the order of the sums.
TEST_P(GpuLinear, GivesPackedFloatsTheSameBitsBothWaysAtAnyShape) {
  RandomData random;
  for (const Index rows : {2, 20}) {
    for (const Index outputs : {5, 70}) {
      const Tensor x = variable(on_device(random.normal({rows, 45})));
      const Tensor w = on_device(random.normal({outputs, 45}));
      const Tensor g = on_device(random.normal({rows, outputs}));
      EXPECT_TRUE(same_bits(linear(x, pack(w)), linear(x, w)));
      EXPECT_TRUE(same_bits(vjp(linear(x, pack(w)), x, g), vjp(linear(x, w), x, g)));
    }
  }
}

NYBBLE_GPU_SUITE(GpuSegmented);

// The first expert's rows fill several tiles, and several slices of its gradient's depth.
TEST_P(GpuSegmented, TakesLongAndScatteredSegments) {
  RandomData random;
  const Tensor indices = tensor<Index>({0, 2, -1, 0, 3});
  const Tensor counts = tensor<Index>({1030, 3, 9, 70, 64});
  const Tensor x = small_integers(random, {1170, 20});
  const Tensor w = small_integers(random, {4, 70, 20});
  const Tensor bias = small_integers(random, {4, 70});
  const Tensor g = small_integers(random, {1170, 70});
  const auto results = [&](Device device) {
    const std::vector<Tensor> in = {variable(x.to(device)), variable(w.to(device)),
                                    variable(bias.to(device))};
    const Tensor y = segmented_linear(in[0], in[1], indices.to(device), counts.to(device), {in[2]});
    std::vector<Tensor> all = vjp(y, in, g.to(device));
    all.push_back(y);
    return all;
  };
  const std::vector<Tensor> got = results(gpu());
  const std::vector<Tensor> want = results(Device());
  for (std::size_t i = 0; i < got.size(); ++i) EXPECT_TRUE(exact(got[i], want[i])) << i;
}

}  // namespace
}  // namespace nybble::testing
