// The Q rows. Q-10 is in tests/io.

#include <cmath>

#include "nybble/nybble.h"
#include "support/compare.h"
#include "support/data.h"
#include "support/errors.h"
#include "support/targets.h"

namespace nybble::testing {
namespace {

const Shape kRanks[] = {{}, {1}, {311}, {7, 11}, {7, 5, 3}, {2, 3, 5, 3}};
const Format kPerTensor[] = {"fp8_e4m3", "fp8_e5m2"};

AssertionResult within_fp8(const Tensor& got, const Tensor& want, Format format = "fp8_e4m3") {
  const bool is_e4m3 = format == Format("fp8_e4m3");
  std::vector<double> bounds = want.to_vector<double>();
  for (double& bound : bounds)
    bound = is_e4m3 ? 0.0675 + 0.125 * std::abs(bound) : 0.125 + 0.25 * std::abs(bound);
  return within(got, want, bounds);
}

// Far enough from zero that a comparison with the negated data fails.
Tensor signed_data(RandomData& random, const Shape& shape = {23}, DType dtype = DType::kFloat32) {
  return with_element(random.uniform(shape, -1, 1, dtype), 0, 0.9);
}

Tensor fp8(const Tensor& x, float multiplier = 3.5F, Format format = "fp8_e4m3") {
  return quantize(x, format, {.multiplier = multiplier});
}

std::vector<Tensor> four_schemes(const Tensor& x) {
  return {fp8(x, 1), quantize(x, "fp8_block", {.columnwise = true}), quantize(x, "mxfp8"),
          quantize(x, "nvfp4")};
}

NYBBLE_TARGET_SUITE(QuantizedTensors);

//
TEST_P(QuantizedTensors, WrapExistingBytes) {
  const Tensor q = from_codes("fp8_e4m3", {1}, filled({1}, 0, DType::kUInt8),
                              {filled({1}, 0.375), DType::kBFloat16});
  EXPECT_EQ(q.shape(), Shape{1});
  EXPECT_EQ(q.dtype(), DType::kBFloat16);
  EXPECT_EQ(q.device(), target_device());
  EXPECT_TRUE(exact(*q.scales(), {0.375}));
}

//
TEST_P(QuantizedTensors, TakeAGivenScaleAndNoteTheAmax) {
  RandomData random;
  for (const Format format : kPerTensor) {
    for (const DType dtype : kThreeFloats) {
      for (const float multiplier : {0.375F, 1.F, 3.5F}) {
        for (const Shape& shape : kRanks) {
          const Tensor x = signed_data(random, shape, dtype);
          DelayedScaling scaling(format, {.multiplier = multiplier, .device = target_device()});
          const Tensor q = scaling.quantize(x);
          EXPECT_TRUE(within_fp8(q, x, format));
          EXPECT_FALSE(within_fp8(q, -x, format));
          EXPECT_TRUE(exact(*q.scales(), {1 / multiplier}));
          EXPECT_TRUE(exact(scaling.amax()[0], max(abs(x))));
        }
      }
    }
  }
}

//
TEST_P(QuantizedTensors, RequantizeUnlessTheFlagSaysSkip) {
  RandomData random;
  for (const Format format : kPerTensor) {
    for (const DType dtype : kThreeFloats) {
      const Tensor x = signed_data(random, {23}, dtype);
      DelayedScaling scaling(format, {.multiplier = 3.5F, .device = target_device()});
      const Tensor q = scaling.quantize(x, /*columnwise=*/true);
      const Tensor before = q.copy();
      scaling.requantize(q, 2 * x, filled({1}, 1));
      requantize(q, 2 * x, {.skip = filled({1}, 1)});
      EXPECT_TRUE(same_bits(q.codes(), before.codes()));
      EXPECT_TRUE(same_bits(*q.columnwise(), before));
      EXPECT_TRUE(exact(scaling.amax()[0], max(abs(x))));

      scaling.requantize(q, 2 * x, filled({1}, 0));
      EXPECT_TRUE(within_fp8(q, 2 * x, format));
      EXPECT_TRUE(same_bits(*q.columnwise(), q));
      EXPECT_TRUE(exact(scaling.amax()[0], max(abs(2 * x))));
    }
  }
}

//
TEST_P(QuantizedTensors, AreOperandsOfOrdinaryOperations) {
  RandomData random;
  const Tensor p = fp8(signed_data(random));
  const Tensor q = fp8(signed_data(random));
  const Tensor x = p.dequantize();
  const Tensor y = q.dequantize();
  EXPECT_TRUE(same_bits(-p, -x));
  EXPECT_TRUE(same_bits(abs(p), abs(x)));
  for (const Tensor& total : {p + q, p + y, x + q}) EXPECT_TRUE(same_bits(total, x + y));
  for (const Tensor& difference : {p - q, x - q, x.copy() -= q})
    EXPECT_TRUE(same_bits(difference, x - y));
  EXPECT_TRUE(same_bits(p * q, x * y));
  EXPECT_TRUE(same_bits(sin(p), sin(x)));
  EXPECT_FALSE(within_fp8(p + q, x - y));
}

//
TEST_P(QuantizedTensors, RequantizeAfterInPlaceArithmetic) {
  RandomData random;
  const Tensor q = fp8(signed_data(random));
  const Tensor other = fp8(signed_data(random));
  Tensor want = q + other;
  EXPECT_TRUE(within_fp8(q += other.dequantize(), want));
  want = q - other;
  EXPECT_TRUE(within_fp8(q -= other, want));
  want = q * 2;
  EXPECT_TRUE(within_fp8(q *= 2, want));
  EXPECT_FALSE(within_fp8(q, want + 123));
  EXPECT_EQ(q.format(), Format("fp8_e4m3"));
}

//
TEST_P(QuantizedTensors, Halve) {
  for (const Shape& shape : {Shape{2}, Shape{4, 4}, Shape{8, 5, 3, 3}}) {
    const Tensor q = fp8(RandomData().normal(shape), 1);
    const std::vector<Tensor> halves = split(q, 2);
    for (const Index i : {0, 1}) {
      const Slice range{i * shape[0] / 2, (i + 1) * shape[0] / 2};
      EXPECT_TRUE(same_bits(halves[i], q[range]));
      EXPECT_TRUE(same_bits(halves[i], q.dequantize()[range]));
    }
  }
}

//
TEST_P(QuantizedTensors, HaveTheirContentsReplaced) {
  const auto expect_like = [](const Tensor& q, const Tensor& model) {
    const Tensor plain = q.dequantize();
    EXPECT_EQ(q.format(), Format("fp8_e4m3"));
    EXPECT_FALSE(plain.format());
    EXPECT_EQ(plain.shape(), model.shape());
    EXPECT_EQ(plain.dtype(), model.dtype());
    EXPECT_EQ(plain.device(), model.device());
    EXPECT_TRUE(within_fp8(plain, model));
  };
  RandomData random;
  const Tensor q = fp8(signed_data(random, {4}));
  const Tensor halves = signed_data(random, {3, 2}, DType::kFloat16);
  set_data(q, halves);
  expect_like(q, halves);

  const Tensor other = fp8(signed_data(random, {4, 3, 1}));
  set_data(q, other);
  expect_like(q, other);
  other *= -2;
  EXPECT_TRUE(same_bits(q, other));

  q.set_requires_grad(true);
  EXPECT_ERROR(set_data(q * 2, halves), ContextError, "recorded result");
  set_data(q, halves);
  sum(q).backward();
  EXPECT_TRUE(same_bits(*q.grad(), ones_like(halves)));
}

// S-12. The rounding of single values is checked exhaustively in tests/formats.
void expect_current_scaling(const Tensor& x, Format format, bool pow2, float eps) {
  const Tensor q = quantize(x, format, {.pow2 = pow2, .eps = eps, .columnwise = pow2});
  const float top = format == Format("fp8_e4m3") ? 448 : 57344;
  float multiplier = top / std::max(max(abs(x)).item<float>(), eps);
  if (pow2) multiplier = std::ldexp(1.F, std::ilogb(multiplier));
  EXPECT_TRUE(exact(*q.scales(), {1 / multiplier}));
  EXPECT_TRUE(
      array_equal(q.codes(), encode_elements(x.cast(DType::kFloat32) * multiplier, *q.element())));
  ASSERT_EQ(q.columnwise().has_value(), pow2);
  if (!pow2) return;
  EXPECT_TRUE(
      array_equal(q.columnwise()->codes(), x.ndim() <= 1 ? q.codes() : moveaxis(q.codes(), -1, 0)));
}

// S-12
TEST_P(QuantizedTensors, ScaleFromTheData) {
  const Tensor example = from_values({0.5, -1, 0.3}, {3});
  EXPECT_TRUE(exact(quantize(example, "fp8_e4m3").codes(), {118, 254, 112}));
  EXPECT_TRUE(exact(quantize(example, "fp8_e4m3", {.pow2 = true}).codes(), {112, 248, 106}));

  std::vector<Shape> shapes(std::begin(kRanks), std::end(kRanks));
  shapes.insert(shapes.end(), {{128, 128}, {611, 782}});
  for (const Shape& shape : shapes) {
    const Tensor data = RandomData().uniform(shape, -1, 1);
    for (const DType dtype : kThreeFloats) {
      for (int choice = 0; choice < 8; ++choice) {
        expect_current_scaling(data.cast(dtype), kPerTensor[choice % 2], choice / 2 % 2 == 1,
                               choice < 4 ? 0 : 1e-6F);
      }
    }
  }
}

//
TEST_P(QuantizedTensors, RoundTripUnderCurrentScaling) {
  RandomData random;
  for (const Shape& shape : kRanks) {
    const Tensor x = signed_data(random, shape, DType::kBFloat16);
    EXPECT_TRUE(within_fp8(quantize(x, "fp8_e4m3"), x));
    EXPECT_FALSE(within_fp8(quantize(x, "fp8_e4m3"), -x));
  }
}

//
TEST_P(QuantizedTensors, KeepValuesAndGradientsThroughCopiesAndViews) {
  RandomData random;
  const Tensor upstream = random.uniform({128, 128}, 0, 1, DType::kBFloat16);
  for (const Tensor& q : four_schemes(random.uniform({128, 128}, 0, 1, DType::kBFloat16))) {
    q.set_requires_grad(true);
    for (const Tensor& same : {q.copy(), q[kEllipsis], reshape(q, {2, 64, 128}), contiguous(q)}) {
      EXPECT_EQ(same.format(), q.format());
      EXPECT_TRUE(same_bits(reshape(same, q.shape()), q));
      q.set_grad({});
      same.backward(reshape(upstream, same.shape()));
      EXPECT_FALSE(q.grad().value().format());
      EXPECT_TRUE(same_bits(*q.grad(), upstream));
    }
  }
}

//
TEST_P(QuantizedTensors, SplitInTwoAndAreAvailable) {
  for (const Tensor& q : four_schemes(RandomData().uniform({128, 128}, 0, 1, DType::kBFloat16))) {
    EXPECT_EQ(why_unavailable(*q.format(), target_device()), std::nullopt);
    for (const Index axis : {0, 1}) {
      const std::vector<Tensor> halves = split(q, 2, axis);
      const bool cuts_blocks = axis == 1 && q.format() == Format("fp8_block");
      for (const Index i : {0, 1}) {
        EXPECT_TRUE(same_bits(halves[i], split(q.dequantize(), 2, axis)[i]));
        EXPECT_EQ(halves[i].format().has_value(), !cuts_blocks);
      }
    }
  }
}

}  // namespace
}  // namespace nybble::testing
