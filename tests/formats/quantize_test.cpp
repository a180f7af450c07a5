#include <cmath>

#include "nybble/nybble.h"
#include "support/compare.h"
#include "support/data.h"
#include "support/errors.h"
#include "support/weight_types.h"

namespace nybble::testing {
namespace {

AssertionResult same_storage(const Tensor& got, const Tensor& want) {
  if (AssertionResult codes = same_bits(got.codes(), want.codes()); !codes) return codes;
  return want.scales() ? same_bits(*got.scales(), *want.scales()) : ::testing::AssertionSuccess();
}

NYBBLE_WEIGHT_SUITE(Quantize, format_names());

TEST_P(Quantize, KeepsShapeAndDTypeAndReportsItsRealSize) {
  for (const DType dtype : {DType::kFloat16, DType::kBFloat16, DType::kFloat64}) {
    const Tensor x = RandomData().normal({2, 3, fit(70)}).cast(dtype);
    const Tensor q = quantize(x, format());
    EXPECT_EQ(q.format(), format());
    EXPECT_TRUE(same_storage(q, quantize(x.cast(DType::kFloat32), format())));
    EXPECT_TRUE(same_bits(q.dequantize(), q.dequantize(DType::kFloat32).cast(dtype)));
    EXPECT_EQ(q.shape(), x.shape());
    const Index row_scales = format().block_size() == 0 ? 6 * 4 : 0;
    EXPECT_EQ(q.nbytes(), format().bits_per_value() * x.size() / 8 + row_scales);
  }
}

// P-1
TEST_P(Quantize, ZerosComeBackAsZeros) {
  const Tensor zeros = filled({3, fit(64)}, 0);
  EXPECT_TRUE(exact(quantize(zeros, format()), zeros));

  const Index half = fit(32);
  const Tensor x = tabulate({2 * half}, [&](Index i) { return i < half ? 0 : 0.001; });
  const Tensor q = quantize(x, format());
  EXPECT_TRUE(exact(slice(q, 0, 0, half), filled({half}, 0)));
  // A subnormal float16 scale is off by up to 2^-25. Codes reach 127, and with the scales of
  // sub-blocks, 4096.
  EXPECT_TRUE(within_abs(q, x, (format().block_size() == 256 ? 4096 : 127) * 0x1p-25));
}

TEST_P(Quantize, TinyValuesStayFinite) {
  for (const double tiny : {1e-11, 1e-37, 1e-40, 2e-45}) {
    const Tensor x = RandomData().uniform({2, fit(64)}, -tiny, tiny);
    EXPECT_TRUE(within_abs(quantize(x, format()), x, tiny));
  }
}

// P-5
TEST_P(Quantize, RefusesNanAndInfinityInEachPosition) {
  for (const DType dtype : kThreeFloats) {
    const Tensor ones = filled({2, fit(33)}, 1, dtype);
    for (Index i = 0; i < ones.size(); ++i) {
      EXPECT_ERROR(quantize(with_element(ones, i, NAN), format()), FormatError, "NaN; " + type());
    }
    EXPECT_ERROR(quantize(with_element(ones, 5, -HUGE_VAL), format()), FormatError, "infinity");
  }
}

// P-6 (b)
TEST_P(Quantize, NeverStoresAnInfiniteScale) {
  for (const double large : {5e5, 1e6, 8e6, 1e7, 1e38}) {
    const Tensor x = filled({fit(32)}, large);
    try {
      EXPECT_TRUE(within_rel(quantize(x, format()), x, unit_roundoff(DType::kFloat16)));
    } catch (const FormatError& error) {
      EXPECT_THAT(error.what(), ::testing::HasSubstr("float16 scale of " + type()));
      // q4_1 and q5_1 store the least value itself in float16.
      EXPECT_GT(large, (type().ends_with("_1") ? 1 : 8) * 65504);
    }
  }
}

// P-7
TEST_P(Quantize, RaggedRowsWorkOrAreRefused) {
  const Tensor x = RandomData().uniform({3, 172}, -1, 1);
  if (fit(172) == 172) {
    EXPECT_TRUE(within_abs(quantize(x, format()), x, std::exp2(1 - format().bits_per_value())));
  } else {
    EXPECT_ERROR(quantize(x, format()), ShapeError, "[3, 172]; " + type());
  }
}

// P-8
TEST_P(Quantize, ViewsGiveTheBytesOfACopy) {
  const Tensor x = RandomData().normal({fit(64), fit(64)});
  for (const Tensor& view :
       {transpose(x), slice(x, 0, 1, x.shape(0), 2), broadcast_to(slice(x, 1, 0, 1), x.shape())}) {
    const Tensor copy = from_values(view.to_vector<double>(), view.shape());
    EXPECT_TRUE(same_storage(quantize(view, format()), quantize(copy, format())));
  }
}

TEST_P(Quantize, TakesAnyOtherFormatPackedOrNot) {
  for (const Format other : formats()) {
    const Tensor q = quantize(RandomData().normal({19, 256}), other);
    const Tensor want = quantize(q.dequantize(), format());
    EXPECT_TRUE(same_storage(quantize(q, format()), want));
    EXPECT_TRUE(same_storage(quantize(pack(q), format()), want));
  }
}

TEST_P(Quantize, TakesEmptyTensors) {
  for (const Shape& shape : {Shape{0, fit(32)}, Shape{3, 0}, Shape{0}}) {
    EXPECT_EQ(quantize(filled(shape, 0), format()).dequantize().shape(), shape);
  }
}

TEST_P(Quantize, RefusesScalarsAndIntegers) {
  EXPECT_ERROR(quantize(filled({}, 1), format()), ShapeError, "scalar");
  EXPECT_ERROR(quantize(filled({fit(32)}, 1, DType::kInt32), format()), DTypeError, "int32");
}

TEST_P(Quantize, FromCodesRebuildsTheTensorAtAnyAlignment) {
  const Tensor q = quantize(RandomData().normal({2, 9, fit(50)}, DType::kFloat16), format());
  std::vector<std::uint8_t> bytes = q.codes().to_vector<std::uint8_t>();
  bytes.insert(bytes.begin(), 0);
  const Tensor shifted = slice(tensor(bytes).to(q.device()), 0, 1, std::ssize(bytes));
  const Tensor rebuilt = from_codes(format(), q.shape(), shifted, {q.scales(), q.dtype()});
  EXPECT_TRUE(same_bits(rebuilt, q));
  EXPECT_TRUE(same_bits(pack(reshape(rebuilt, {18, -1})), reshape(q, {18, -1})));
}

TEST_P(Quantize, FromCodesRefusesPartsThatDoNotFit) {
  const Tensor q = quantize(filled({4, fit(32)}, 1), format());
  const FromCodesOptions options{.scales = q.scales()};
  EXPECT_ERROR(from_codes(format(), {5, fit(32)}, q.codes(), options), ShapeError, "bytes");
  EXPECT_ERROR(from_codes(format(), q.shape(), q.codes().cast(DType::kInt32), options), DTypeError,
               "int32");
  if (q.scales()) {
    EXPECT_ERROR(from_codes(format(), q.shape(), q.codes()), FormatError, "needs scales");
    EXPECT_ERROR(from_codes(format(), q.shape(), q.codes(), {filled({3}, 1)}), ShapeError, "[3]");
  } else {
    EXPECT_ERROR(from_codes(format(), q.shape(), q.codes(), {filled({4}, 1)}), FormatError, "none");
  }
}

TEST_P(Quantize, ViewsHaveTheExactValuesAndWholeRowsStayQuantized) {
  const Tensor q = quantize(RandomData().normal({5, 3, fit(64)}), format());
  const struct {
    const char* why;
    Tensor (*view)(const Tensor&);
    bool stays;
  } kCases[] = {
      {"a run of rows", [](const Tensor& x) { return slice(x, 0, 2, 4); }, true},
      {"merged axes", [](const Tensor& x) { return reshape(x, {15, -1}); }, true},
      {"a view of a view",
       [](const Tensor& x) { return slice(reshape(slice(x, 0, 1, 5), {12, -1}), 0, 7, 9); }, true},
      {"no rows", [](const Tensor& x) { return slice(x, 0, 5, 5); }, true},
      {"every second row", [](const Tensor& x) { return slice(x, 0, 0, 5, 2); }, false},
      {"part of a block", [](const Tensor& x) { return slice(x, 2, 3, 40); }, false},
      {"flattened", [](const Tensor& x) { return reshape(x, {-1}); }, false},
      {"transposed", [](const Tensor& x) { return transpose(x); }, false},
  };
  for (const auto& c : kCases) {
    EXPECT_TRUE(same_bits(c.view(q), c.view(q.dequantize()))) << c.why;
    EXPECT_TRUE(!c.stays || c.view(q).format() == format()) << c.why;
  }
}

TEST_P(Quantize, OtherOpsSeeTheDecodedValues) {
  const Tensor q = quantize(RandomData().normal({3, fit(40)}), format());
  const Tensor x = q.dequantize();
  EXPECT_TRUE(same_bits(q * q, x * x));
  EXPECT_TRUE(same_bits(softmax(q), softmax(x)));
  EXPECT_TRUE(same_bits(matmul(q, transpose(x)), matmul(x, transpose(x))));
  EXPECT_ERROR(q.data(), FormatError, "dequantize");
}

TEST(Formats, AreFoundInAnyLetterCase) {
  EXPECT_EQ(Format("Q4_0").name(), "q4_0");
  EXPECT_ERROR(Format("q9_9"), FormatError, "'q9_9'; expected one of");
}

TEST(Formats, RefuseWhatTheyDoNotHave) {
  EXPECT_ERROR(quantize(filled({32}, 1), "q4_0", {.refine = true}), FormatError, "refine");
  EXPECT_ERROR(filled({32}, 1).codes(), FormatError, "quantize it first");
}

}  // namespace
}  // namespace nybble::testing
