// G-1 to G-15.

#include <string_view>

#include "nybble/nybble.h"
#include "support/compare.h"
#include "support/data.h"
#include "support/model_sizes.h"
#include "support/reference.h"
#include "support/targets.h"

namespace nybble::testing {
namespace {

NYBBLE_TARGET_SUITE(Gemm);

using Layouts = std::initializer_list<std::string_view>;
using Bias = std::optional<Tensor>;
const Layouts kAllLayouts = {"NN", "TN", "NT", "TT"};

Tensor turned(const Tensor& x, char layout) { return layout == 'T' ? swapaxes(x, -1, -2) : x; }
Tensor stored(const Tensor& x, char layout) { return contiguous(turned(x, layout)); }
Tensor pair(const Tensor& first, const Tensor& second) { return stack({first, second}); }

// For references, which are on the CPU.
Tensor wide(const Tensor& x) { return x.to(Device()).cast(DType::kFloat64); }

Tensor a_matrix() { return counting({4, 2}, 1); }
Tensor b_matrix() { return counting({2, 3}, 7); }
Tensor four_rows(const std::vector<double>& values) {
  return from_values(values, {4, std::ssize(values) / 4});
}
Tensor a_times_b() { return four_rows({27, 30, 33, 61, 68, 75, 95, 106, 117, 129, 144, 159}); }

void expect_product(Layouts layouts, const Tensor& a, const Tensor& b, const Bias& bias,
                    const Tensor& product) {
  for (const std::string_view layout : layouts) {
    const Tensor got = matmul(turned(stored(a, layout[0]), layout[0]),
                              turned(stored(b, layout[1]), layout[1]), bias);
    EXPECT_TRUE(exact(got, bias ? product + *bias : product)) << layout;
  }
}

TEST_P(Gemm, TakesEitherOperandTransposed) {  // G-1, G-2
  expect_product(kAllLayouts, a_matrix(), b_matrix(), {}, a_times_b());
  expect_product({"NN"}, a_matrix(), b_matrix(),
                 four_rows({1, -1, 1, 1, -1, 1, 1, -1, 1, 1, -1, 1}), a_times_b());
}

TEST_P(Gemm, SharesTheRightOperand) {  // G-3
  const Tensor a = pair(a_matrix(), a_matrix() + 1);
  const Tensor want =
      pair(a_times_b(), four_rows({44, 49, 54, 78, 87, 96, 112, 125, 138, 146, 163, 180}));
  expect_product({"NN"}, a, b_matrix(), {}, want);
  expect_product({"TN"}, a, b_matrix(), counting({3}, -1), want);
}

TEST_P(Gemm, BatchesBothOperandsAndTheBias) {  // G-4, G-5
  const Tensor a = pair(a_matrix(), a_matrix() + 1);
  expect_product(
      {"NN", "TN"}, a, pair(b_matrix(), b_matrix() + 1), {},
      pair(a_times_b(), four_rows({49, 54, 59, 87, 96, 105, 125, 138, 151, 163, 180, 197})));
  const Tensor b = pair(b_matrix(), from_values({80, 90, 10, 110, 120, 13}, {2, 3}));
  const Tensor want =
      pair(a_times_b(), four_rows({490, 540, 59, 870, 960, 105, 1250, 1380, 151, 1630, 1800, 197}));
  expect_product({"NT"}, a, b, {}, want);
  expect_product({"NT"}, a, b, from_values({-1, 0, 1, 2, 3, -4}, {2, 1, 3}), want);
}

void expect_close(const Tensor& got, const Tensor& want, double tolerance) {
  EXPECT_TRUE(within_abs(got, want, tolerance));
  EXPECT_TRUE(tight(got, want));
}

TEST_P(Gemm, IsALinearLayer) {  // G-6, G-7
  constexpr struct {
    Index m;
    DType dtype;
    double with_bias, without;
  } kCases[] = {{10, DType::kFloat32, 5e-6, 5e-6},
                {10, DType::kFloat16, 5e-3, 1e-3},
                {10, DType::kBFloat16, 8e-3, 1e-3},
                {1, DType::kFloat16, 1e-3, 1e-3},
                {1, DType::kBFloat16, 8e-3, 8e-3}};
  for (const auto& c : kCases) {
    SCOPED_TRACE(::testing::Message() << c.m << " rows of " << c.dtype);
    RandomData random;
    const Tensor a = random.uniform({c.m, 128}, 0, 1, c.dtype);
    const Tensor w = random.uniform({64, 128}, 0, 1.0 / 8192, c.dtype);
    const Tensor bias = random.uniform({64}, 0, 1, c.dtype);
    expect_close(linear(a, w, {bias}), reference::linear(a, w, {bias}), c.with_bias);
    expect_close(linear(a, w), reference::linear(a, w), c.without);
    expect_close(matmul(w, transpose(a)), reference::matmul(w, transpose(a)), c.without);
  }
}

TEST_P(Gemm, TakesPermutedViews) {  // G-8
  RandomData random;
  const Tensor a = swapaxes(random.uniform({10, 2, 128}), 0, 1);
  const Tensor w = turned(swapaxes(random.uniform({64, 2, 128}, 0, 1.0 / 8192), 0, 1), 'T');
  expect_close(matmul(a, w), reference::matmul(contiguous(a), contiguous(w)), 1e-5);
}

TEST_P(Gemm, TakesTwoStridedBatchAxesBothWays) {  // G-9, G-10
  for (const bool shared : {false, true}) {
    for (const bool has_bias : {false, true}) {
      SCOPED_TRACE(::testing::Message() << "shared " << shared << ", bias " << has_bias);
      RandomData random;
      const Tensor a = variable(random.uniform({2, 10, 4, 128}));
      const Tensor w =
          variable(random.uniform(shared ? Shape{64, 128} : Shape{2, 64, 4, 128}, 0, 1.0 / 8192));
      const Tensor bias = variable(random.uniform({64}, 0, 1.0 / 64));
      const Tensor left = swapaxes(a, 1, 2);
      const Tensor right = shared ? w : swapaxes(w, 1, 2);
      const Tensor y = matmul(left, turned(right, 'T'), has_bias ? Bias(bias) : Bias());
      const Tensor product = reference::matmul(left, turned(right, 'T'));
      EXPECT_TRUE(within_ulp(y, has_bias ? product + wide(bias) : product));

      const Tensor g = swapaxes(random.uniform({2, 10, 4, 64}), 1, 2);
      EXPECT_TRUE(within_ulp(swapaxes(vjp(y, a, g), 1, 2), reference::matmul(g, right)));
      const Tensor dw = reference::matmul(turned(g, 'T'), left);
      EXPECT_TRUE(within_ulp(vjp(y, w, g), shared ? sum(dw, {0, 1}) : swapaxes(dw, 1, 2)));
      if (!has_bias) continue;
      EXPECT_TRUE(within_ulp(vjp(y, bias, g), sum(wide(g), {0, 1, 2})));
    }
  }
}

// A bias is used if its gradient is given.
struct Gradients {
  Tensor x;
  Tensor v;
  Bias bias;
};

void expect_gradients(Layouts layouts, const Tensor& x, const Tensor& v, const Tensor& g,
                      const Gradients& want) {
  for (const std::string_view layout : layouts) {
    SCOPED_TRACE(layout);
    const Tensor left = variable(stored(x, layout[0]));
    const Tensor right = variable(stored(v, layout[1]));
    const Bias bias = want.bias ? Bias(variable(zeros_like(*want.bias))) : Bias();
    const Tensor y = matmul(turned(left, layout[0]), turned(right, layout[1]), bias);
    EXPECT_TRUE(exact(vjp(y, left, g), turned(want.x, layout[0])));
    EXPECT_TRUE(exact(vjp(y, right, g), turned(want.v, layout[1])));
    if (!bias) continue;
    EXPECT_TRUE(exact(vjp(y, *bias, g), *want.bias));
  }
}

TEST_P(Gemm, GivesGradientsInTheStoredLayout) {  // G-11, G-12, G-13
  const Tensor x = counting({4, 2}, 13);
  const Tensor v = counting({2, 3}, 21);
  const Tensor g = counting({4, 3}, 1);
  const Tensor dx = four_rows({134, 152, 332, 377, 530, 602, 728, 827});
  const Tensor dv = from_values({382, 446, 510, 404, 472, 540}, {2, 3});
  expect_gradients(kAllLayouts, x, v, g, {dx, dv, from_values({22, 26, 30}, {3})});

  const Tensor xs = pair(x, 10 * x + 1);
  const Tensor gs = pair(g, 10 * g);
  expect_gradients(
      {"NN", "TN", "TT"}, xs, v, gs,
      {pair(dx, 10 * dx), from_values({38802, 45306, 51810, 41024, 47932, 54840}, {2, 3}),
       from_values({242, 286, 330}, {3})});

  Gradients both{pair(dx, four_rows({13520, 15320, 33500, 38000, 53480, 60680, 73460, 83360})),
                 pair(dv, from_values({38420, 44860, 51300, 40620, 47460, 54300}, {2, 3}))};
  expect_gradients({"NN", "NT", "TT"}, xs, pair(v, 10 * v + 2), gs, both);
  both.bias = from_values({22, 26, 30, 220, 260, 300}, {2, 1, 3});
  expect_gradients({"NN", "NT"}, xs, pair(v, 10 * v + 2), gs, both);
}

TEST_P(Gemm, SkipsAnyOneGradient) {  // G-14
  for (const int skipped : {-1, 0, 1, 2}) {
    for (const bool by_matmul : {false, true}) {
      SCOPED_TRACE(::testing::Message() << "without " << skipped << ", matmul " << by_matmul);
      RandomData random;
      std::vector<Tensor> x = {random.uniform({10, 128}), random.uniform({64, 128}, 0, 1.0 / 8192),
                               random.uniform({64})};
      const Tensor g = random.uniform({10, 64});
      const Tensor want[] = {reference::matmul(g, x[1]), reference::matmul(transpose(g), x[0]),
                             sum(wide(g), {0})};
      for (int i = 0; i < 3; ++i) x[i] = i == skipped ? x[i] : variable(x[i]);
      const Tensor y = by_matmul ? matmul(x[0], transpose(x[1]), x[2]) : linear(x[0], x[1], {x[2]});
      expect_close(y, reference::linear(x[0], x[1], {x[2]}), 1e-5);
      // Each operand serves the other's gradient, which cannot be computed if it is not kept.
      EXPECT_EQ(is_saved(x[0]), skipped != 1);
      EXPECT_EQ(is_saved(x[1]), skipped != 0);
      for (int i = 0; i < 3; ++i) {
        if (i != skipped) expect_close(vjp(y, x[i], g), want[i], i == 1 ? 5e-3 : 1e-5);
      }
    }
  }
}

TEST_P(Gemm, KeepsSixteenBitGradientsTight) {
  for (const DType dtype : {DType::kFloat16, DType::kBFloat16}) {
    RandomData random;
    const Tensor x = variable(random.uniform({600, 40}, 0, 1, dtype));
    const Tensor w = variable(random.uniform({33, 40}, 0, 1, dtype));
    const Tensor bias = variable(random.uniform({33}, 0, 1, dtype));
    const Tensor g = random.uniform({600, 33}, 0, 1, dtype);
    const std::vector<Tensor> got = vjp(linear(x, w, {bias}), {x, w, bias}, g);
    EXPECT_TRUE(tight(got[0], reference::matmul(g, w)));
    EXPECT_TRUE(tight(got[1], reference::matmul(transpose(g), x)));
    EXPECT_TRUE(tight(got[2], sum(wide(g), {0})));
  }
}

NYBBLE_SUITE_ON(ModelGemm, best_targets());

TEST_P(ModelGemm, TakesModelSizes) {  // G-15
  constexpr GemmSize kSizes[] = {
      {1, 2048, 256},     {1, 4096, 256},    {1, 2048, 2048},   {1, 4096, 4096},  {257, 2048, 128},
      {257, 2048, 2048},  {257, 2048, 8192}, {257, 32, 2048},   {257, 128, 2048}, {257, 8192, 2048},
      {306, 2048, 3840},  {306, 4096, 3840}, {306, 3840, 4096}, {1024, 32, 2048}, {1024, 32, 4096},
      {1024, 2048, 2048}, {1024, 4096, 128}, {33792, 32, 4096}};
  for (const GemmSize& size : kSizes) expect_model_size(size);
}

}  // namespace
}  // namespace nybble::testing
