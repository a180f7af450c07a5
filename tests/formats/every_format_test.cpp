// What holds for every format. One joins these tests by being registered.

#include <cmath>

#include "formats/elements.h"
#include "formats/storage.h"
#include "nybble/nybble.h"
#include "support/data.h"
#include "support/errors.h"
#include "support/reference.h"
#include "support/weight_types.h"

namespace nybble::testing {
namespace {

NYBBLE_WEIGHT_SUITE(EveryFormat, format_names());

Family family_of(Format format) { return format.spec().family; }
bool holds_nan(Format format) { return family_of(format) <= Family::kMx; }

// Bounds the relative error on normal data, from the bits that say where a value lies.
double error_bound(Format format) {
  if (family_of(format) > Family::kNvfp4)
    return std::exp2(1.9 - std::floor(format.bits_per_value()));
  return std::exp2(-2.0 - traits_of(format.spec().element).mantissa_bits);
}

FromCodesOptions parts_beside_codes(const Tensor& q) {
  return {.scales = q.scales(), .dtype = q.dtype(), .amax = q.amax()};
}

TEST_P(EveryFormat, RoundTripsViewsSavesMultipliesAndDifferentiates) {
  RandomData random;
  const Tensor x = random.normal({256, fit(200)});
  x.set_requires_grad(true);
  const Tensor q = quantize(x, format(), {.columnwise = true});
  const Tensor values = q.dequantize().detach();
  EXPECT_TRUE(within_l2(values, x, error_bound(format())));
  EXPECT_FALSE(within_l2(values, x, error_bound(format()) / 16));
  EXPECT_TRUE(same_storage(*q.columnwise(), quantize(transpose(x), format())));
  EXPECT_TRUE(same_storage(q.copy(), q));

  const std::vector<Tensor> halves = split(q, 2);
  EXPECT_TRUE(same_bits(concatenate(halves), values));
  EXPECT_TRUE(family_of(format()) == Family::kPalette || halves[1].format() == format());

  EXPECT_TRUE(same_storage(load_bytes(save_bytes({{"q", q}})).at("q"), q));

  const Tensor input = random.normal({3, q.shape(1)});
  const Tensor cotangent = random.normal({3, 256});
  input.set_requires_grad(true);
  for (const Tensor& w : {q, pack(q)}) {
    const Tensor y = linear(input, w);
    EXPECT_TRUE(tight(y, reference::linear(input, values)));
    EXPECT_TRUE(tight(vjp(y, input, cotangent), reference::matmul(cotangent, values)));
    EXPECT_TRUE(tight(vjp(y, x, cotangent), reference::matmul(transpose(cotangent), input)));
  }
}

TEST_P(EveryFormat, TheInputGradientSpansRaggedEdges) {
  RandomData random;
  const Tensor w = quantize(random.normal({531, fit(37)}), format());
  const Tensor x = random.normal({2, 3, w.shape(1)});
  const Tensor cotangent = random.normal({2, 3, 531});
  x.set_requires_grad(true);
  const Tensor got = vjp(linear(x, w), x, cotangent);
  EXPECT_TRUE(tight(got, reference::matmul(cotangent, w)));
  EXPECT_TRUE(same_bits(vjp(linear(x, pack(w)), x, cotangent), got));
}

TEST_P(EveryFormat, GivesTheSameBitsOnAnyInstructionSetAndThreadCount) {
  RandomData random;
  const Tensor x = random.normal({19, fit(2100)}) * exp(2 * random.normal({19, 1}));
  const Tensor q = quantize(x, format());
  const Tensor values = q.dequantize();
  const ScopedTarget portable({Device(), Isa::kPortable});
  const ScopedThreads alone(1);
  const Tensor want = quantize(x.to(Device()), format());
  EXPECT_TRUE(same_storage(q, want));
  EXPECT_TRUE(same_bits(values, want.dequantize()));
}

// P-7
TEST_P(EveryFormat, KeepsShapeAndDTypeAndReportsItsRealSize) {
  for (const DType dtype : held_dtypes({DType::kFloat16, DType::kBFloat16, DType::kFloat64})) {
    const Tensor x = RandomData().normal({2, 3, fit(71)}).cast(dtype);
    const Tensor q = quantize(x, format());
    EXPECT_EQ(q.format(), format());
    EXPECT_EQ(q.shape(), x.shape());
    EXPECT_EQ(q.nbytes(), format().nbytes(x.shape(), dtype));
    if (family_of(format()) == Family::kPalette) continue;  // Its entries have the dtype.
    EXPECT_TRUE(same_storage(q, quantize(x.cast(DType::kFloat32), format())));
    EXPECT_TRUE(same_bits(q.dequantize(), q.dequantize(DType::kFloat32).cast(dtype)));
  }
  constexpr Index kSide = 1 << 15;
  EXPECT_NEAR(8.0 * format().nbytes({kSide, kSide}) / kSide / kSide, format().bits_per_value(),
              1e-3);
}

// P-1
TEST_P(EveryFormat, ZerosComeBackAsZeros) {
  const Tensor zeros = filled({3, fit(64)}, 0);
  EXPECT_TRUE(exact(quantize(zeros, format()), zeros));

  const Index half = fit(16);
  const Tensor x = tabulate({2 * half}, [&](Index i) { return i < half ? 0 : 0.001; });
  const Tensor q = quantize(x, format());
  EXPECT_TRUE(exact(slice(q, 0, 0, half), filled({half}, 0)));
  // A subnormal float16 scale is off by up to 2^-25. Codes reach 127, and with the scales of
  // sub-blocks, 4096. A power of two as the scale leaves the elements' own rounding.
  const double scale_error = (format().row_multiple() == 256 ? 4096 : 127) * 0x1p-25;
  EXPECT_TRUE(
      within_abs(q, x, holds_nan(format()) ? 0.001 * error_bound(format()) * 2 : scale_error));
}

// P-2
TEST_P(EveryFormat, TinyValuesStayFinite) {
  for (const double tiny : {1e-11, 1e-37, 1e-40, 2e-45}) {
    const Tensor x = RandomData().uniform({2, fit(64)}, -tiny, tiny);
    EXPECT_TRUE(within_abs(quantize(x, format()), x, tiny));
  }
}

// P-5
TEST_P(EveryFormat, NanIsKeptOrRefusedInEachPosition) {
  for (const DType dtype : kThreeFloats) {
    const Tensor ones = filled({2, fit(33)}, 1, dtype);
    for (Index i = 0; i < ones.size(); i += 1 + ones.size() / 128 * 3) {
      const Tensor x = with_element(ones, i, NAN);
      if (!holds_nan(format())) {
        EXPECT_ERROR(quantize(x, format()), FormatError, "NaN; " + type());
        continue;
      }
      // MX marks the whole block.
      const auto block_of = [](Index at) { return at / 33 * 2 + at % 33 / 32; };
      const auto expected = [&](Index at) {
        return (family_of(format()) == Family::kMx ? block_of(at) == block_of(i) : at == i) ? NAN
                                                                                            : 1;
      };
      EXPECT_TRUE(same_bits(quantize(x, format()), tabulate(x.shape(), expected, dtype)));
    }
  }
}

TEST_P(EveryFormat, InfinitySaturatesMarksItsBlockOrIsRefused) {
  const Tensor x = with_element(filled({fit(40)}, 1), 35, -HUGE_VAL);
  if (family_of(format()) == Family::kFp8) {
    const double largest = traits_of(format().spec().element).largest;
    EXPECT_TRUE(exact(quantize(x, format()), with_element(x, 35, -largest)));
  } else if (family_of(format()) == Family::kMx) {
    EXPECT_TRUE(
        same_bits(quantize(x, format()), tabulate({40}, [](Index i) { return i < 32 ? 1 : NAN; })));
    EXPECT_EQ((*quantize(x, format()).scales())[1].item<int>(), 255);
  } else {
    EXPECT_ERROR(quantize(x, format()), FormatError, "infinity; " + type());
  }
}

// P-6 (b)
TEST_P(EveryFormat, NeverStoresAnInfiniteScale) {
  const double tolerance =
      holds_nan(format()) ? 2 * error_bound(format()) : unit_roundoff(DType::kFloat16);
  for (const double large : {5e5, 1e6, 8e6, 1e7, 1e38}) {
    const Tensor x = filled({fit(32)}, large);
    try {
      EXPECT_TRUE(within_rel(quantize(x, format()), x, tolerance));
    } catch (const FormatError& error) {
      if (family_of(format()) == Family::kNvfp4) {
        EXPECT_THAT(error.what(), ::testing::HasSubstr("1e+38, which overflows the scales"));
        continue;
      }
      EXPECT_THAT(error.what(), ::testing::HasSubstr("float16 scale of " + type()));
      // q4_1 and q5_1 store the least value itself in float16.
      EXPECT_GT(large, (type().ends_with("_1") ? 1 : 8) * 65504);
    }
  }
}

// P-7
TEST_P(EveryFormat, RaggedRowsWorkOrAreRefused) {
  for (const Index columns : {171, 172, 896 + 1}) {
    const Tensor x = RandomData().normal({3, columns});
    if (family_of(format()) == Family::kGguf) {
      EXPECT_ERROR(quantize(x, format()), ShapeError, "]; " + type() + " needs rows");
    } else if (family_of(format()) == Family::kPalette) {
      EXPECT_TRUE(same_bits(flatten(quantize(x, format())), quantize(flatten(x), format())));
    } else {
      const Tensor padded = quantize(pad(x, {{}, {.high = 1024 - columns}}), format());
      EXPECT_TRUE(same_bits(quantize(x, format()), slice(padded.dequantize(), 1, 0, columns)));
    }
  }
}

// P-8
TEST_P(EveryFormat, ViewsGiveTheBytesOfACopy) {
  const Tensor x = RandomData().normal({fit(64), fit(64)});
  for (const Tensor& view :
       {transpose(x), slice(x, 0, 1, x.shape(0), 2), broadcast_to(slice(x, 1, 0, 1), x.shape())}) {
    const Tensor copy = from_values(view.to_vector<double>(), view.shape());
    EXPECT_TRUE(same_storage(quantize(view, format()), quantize(copy, format())));
  }
}

TEST_P(EveryFormat, ConvertsToOtherFormatsPackedOrNot) {
  const Tensor q = quantize(RandomData().normal({5, 2304}), format());
  for (const Tensor& source : {q, pack(q)}) {
    // Their blocks start on and off those of the source.
    EXPECT_TRUE(same_storage(quantize(source, "q8_0"), quantize(q.dequantize(), "q8_0")));
    for (const Format other : {"int8", "palette4"}) {
      EXPECT_TRUE(same_storage(quantize(source, other, {.block = 50}),
                               quantize(q.dequantize(), other, {.block = 50})));
    }
  }
}

TEST_P(EveryFormat, TakesEmptyTensors) {
  for (const Shape& shape : {Shape{0, fit(32)}, Shape{3, 0}, Shape{0}}) {
    const Tensor q = quantize(filled(shape, 0), format());
    EXPECT_EQ(q.dequantize().shape(), shape);
    EXPECT_TRUE(same_storage(from_codes(format(), shape, q.codes(), parts_beside_codes(q)), q));
    EXPECT_EQ(transpose(q).size(), 0);
    EXPECT_EQ(reshape(q, {0, 7}).shape(), (Shape{0, 7}));
  }
}

TEST_P(EveryFormat, RefusesIntegersAndScalarsThatHaveNoRow) {
  EXPECT_ERROR(quantize(filled({fit(32)}, 1, DType::kInt32), format()), DTypeError, "int32");
  if (format().block().rows == 0 || family_of(format()) == Family::kPalette) {
    EXPECT_TRUE(within_ulp(quantize(filled({}, 3), format()), filled({}, 3), 1));
  } else {
    EXPECT_ERROR(quantize(filled({}, 1), format()), ShapeError, "scalar");
  }
}

// W-2
TEST_P(EveryFormat, FromCodesRebuildsTheTensorAtAnyAlignment) {
  const Tensor q = quantize(RandomData().normal({2, 9, fit(51)}, DType::kFloat16), format());
  std::vector<std::uint8_t> bytes = q.codes().to_vector<std::uint8_t>();
  bytes.insert(bytes.begin(), 0);
  const Tensor shifted = slice(tensor(bytes).to(q.device()), 0, 1, std::ssize(bytes));
  const Tensor rebuilt = from_codes(format(), q.shape(), shifted, parts_beside_codes(q));
  EXPECT_TRUE(same_bits(rebuilt, q));
  EXPECT_TRUE(same_bits(pack(reshape(rebuilt, {18, -1})), reshape(q, {18, -1})));
}

// W-2
TEST_P(EveryFormat, FromCodesRefusesPartsThatDoNotFit) {
  const Tensor q = quantize(filled({4, fit(32)}, 1), format());
  const FromCodesOptions options = parts_beside_codes(q);
  EXPECT_ERROR(from_codes(format(), {5, fit(32)}, q.codes(), options), FormatError, "bytes");
  EXPECT_ERROR(from_codes(format(), q.shape(), q.codes().cast(DType::kInt32), options), DTypeError,
               "int32");
  if (const std::optional<Tensor> scales = q.scales()) {
    EXPECT_ERROR(from_codes(format(), q.shape(), q.codes()), FormatError, "needs scales");
    EXPECT_ERROR(from_codes(format(), q.shape(), q.codes(), {filled({3}, 1, scales->dtype())}),
                 FormatError, "[3]");
    EXPECT_ERROR(from_codes(format(), q.shape(), q.codes(), {scales->cast(DType::kInt32)}),
                 DTypeError, "int32");
  } else {
    EXPECT_ERROR(from_codes(format(), q.shape(), q.codes(), {filled({4}, 1)}), FormatError, "none");
  }
}

TEST_P(EveryFormat, EveryViewHasTheExactValues) {
  RandomData random;
  const Tensor q = quantize(random.normal({4, 40, fit(150)}), format());
  const Tensor values = q.dequantize();
  for (int trial = 0; trial < 24; ++trial) {
    const Index axis = trial % 3;
    const Index unit = std::array{1, axis == 0 ? 2 : 16, axis == 2 ? 128 : 1}[trial / 3 % 3];
    const Slice range{unit * random.integer(0, q.shape(axis) / unit),
                      unit * random.integer(0, q.shape(axis) / unit + 1),
                      trial < 18 ? 1 : trial % 2 * 5 - 2};
    std::vector<Subscript> subscripts(axis, Slice{});
    subscripts.emplace_back(range);
    EXPECT_TRUE(same_bits(q[subscripts], values[subscripts])) << "trial " << trial;
  }
  for (const Shape& shape : {Shape{-1}, Shape{160, -1}, Shape{80, -1}, Shape{2, 160, -1}}) {
    EXPECT_TRUE(same_bits(reshape(q, shape), reshape(values, shape))) << shape;
  }
  for (const Axes& order : {Axes{1, 0, 2}, Axes{2, 0, 1}, Axes{0, 1, 2}}) {
    EXPECT_TRUE(same_bits(transpose(q, order), transpose(values, order))) << order;
  }
}

TEST_P(EveryFormat, ViewsOnBlockBoundariesStayQuantized) {
  const Index rows = std::max<Index>(format().block().rows, 1);
  const Index columns = format().block_size() > 0 ? format().block_size() : 6;
  const Tensor q = quantize(RandomData().normal({3 * rows, 2 * columns}), format());
  const Tensor values = q.dequantize();
  const bool has_row_scales = format().block() == BlockShape(1, 0);
  for (const Tensor& source : {q, pack(q)}) {
    const Tensor band = slice(source, 0, rows, 3 * rows);
    EXPECT_EQ(band.format(), format());
    EXPECT_TRUE(same_bits(band, slice(values, 0, rows, 3 * rows)));
    const Tensor half = split(source, 2, 1)[1];
    EXPECT_EQ(half.format().has_value(), !has_row_scales);
    EXPECT_TRUE(same_bits(half, split(values, 2, 1)[1]));
    EXPECT_EQ(contiguous(reshape(source, {3, rows, -1})).format(), format());
  }
  EXPECT_EQ(slice(q, 1, 1, 4).format().has_value(), format().block().rows == 0);
}

TEST_P(EveryFormat, AWriteReachesTheTensorOrIsRefused) {
  const Index rows = std::max<Index>(format().block().rows, 1);
  const Index columns = format().block_size() > 0 ? format().block_size() : 6;
  RandomData random;
  const Tensor x = random.normal({2 * rows, 2 * columns});
  const Tensor fresh = random.normal({rows, 2 * columns});
  const Tensor q = quantize(x, format());
  const Tensor before = q.copy();

  EXPECT_ERROR(assign(slice(q, 1, 0, columns), 1), ValueError, "read-only");
  EXPECT_ERROR(assign(transpose(q), 1), ValueError, "read-only");
  EXPECT_TRUE(same_storage(q, before));
  if (format().block().rows == 0 || q.tensor_scale()) {
    EXPECT_ERROR(assign(slice(q, 0, 0, rows), fresh), ValueError, "shares a scale");
    EXPECT_TRUE(same_storage(q, before));
  } else {
    assign(q, {Slice{0, rows}}, fresh);
    EXPECT_TRUE(
        same_storage(q, quantize(concatenate({fresh, slice(x, 0, rows, 2 * rows)}), format())));
  }
  assign(q, x * 3);
  EXPECT_TRUE(same_storage(q, quantize(x * 3, format())));
}

TEST_P(EveryFormat, ATensorFollowsAWriteToItsSourceWhollyOrNotAtAll) {
  const Tensor x = RandomData().normal({32, fit(256)});
  using Derive = Tensor (*)(const Tensor&);
  const Derive derivations[] = {
      [](const Tensor& q) { return transpose(q); },
      [](const Tensor& q) { return split(q, 2, 1)[1]; },
      [](const Tensor& q) { return q[Slice{.step = 2}]; },
      [](const Tensor& q) { return q[Slice{16, 32}]; },
      [](const Tensor& q) { return pack(q); },
      [](const Tensor& q) {
        return from_codes(*q.format(), q.shape(), q.codes(), parts_beside_codes(q));
      },
      [](const Tensor& q) {
        const Tensor apart = stack({q.codes(), q.codes()}, -1)[{kEllipsis, 0}];
        return from_codes(*q.format(), q.shape(), apart, parts_beside_codes(q));
      },
  };
  const Tensor original = quantize(x, format());
  const Tensor other = quantize(x + 50, format());
  for (const Derive& derive : derivations) {
    const Tensor q = original.copy();
    const Tensor derived = derive(q);
    assign(q, other);
    EXPECT_TRUE(same_storage(q, other));
    EXPECT_TRUE(same_bits(derived, derive(original)) || same_bits(derived, derive(other)))
        << &derive - derivations;
  }
}

TEST_P(EveryFormat, OtherOpsSeeTheDecodedValues) {
  const Tensor q = quantize(RandomData().normal({3, fit(40)}), format());
  const Tensor x = q.dequantize();
  EXPECT_TRUE(same_bits(q * q, x * x));
  EXPECT_TRUE(same_bits(softmax(q), softmax(x)));
  EXPECT_TRUE(same_bits(matmul(q, transpose(q)), matmul(x, transpose(x))));
  EXPECT_TRUE(same_bits(sum(q, 0), sum(x, 0)));
  EXPECT_TRUE(same_bits(cumsum(q, 1), cumsum(x, 1)));
  EXPECT_TRUE(same_bits(sort(q, 0), sort(x, 0)));
  EXPECT_TRUE(same_bits(diagonal(q), diagonal(x)));
  EXPECT_ERROR(q.data(), FormatError, "dequantize");
}

}  // namespace
}  // namespace nybble::testing
