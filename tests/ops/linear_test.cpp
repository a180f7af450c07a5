#include <cmath>

#include "nybble/nybble.h"
#include "support/compare.h"
#include "support/data.h"
#include "support/errors.h"
#include "support/reference.h"
#include "support/weight_types.h"

namespace nybble::testing {
namespace {

constexpr Activations kPrecisions[] = {Activations::kFloat, Activations::kInt8};

AssertionResult matches_reference(const Tensor& x, const Tensor& w, const LinearOptions& options) {
  const Tensor got = linear(x, w, options);
  const Tensor want = reference::linear(x, w, options);
  AssertionResult result =
      within(got, want, reference::linear_error_bounds(x, w, options, got.dtype()));
  if (result) result = tight(got, want);
  if (result) result = same_bits(linear(x, pack(w), options), got) << " once packed";
  return result << (options.activations == Activations::kInt8 ? ", with int8 activations" : "");
}

NYBBLE_WEIGHT_SUITE(Linear, weight_types());

// Only the CPU promises the same bits at every batch size.
using CpuLinear = WeightTypeTest;
INSTANTIATE_TEST_SUITE_P(, CpuLinear,
                         ::testing::Combine(::testing::ValuesIn(cpu_targets()),
                                            ::testing::ValuesIn(weight_types())),
                         WeightTypeTest::name_of);

TEST_P(Linear, MatchesTheReferencePackedOrNot) {
  constexpr struct {
    const char* why;
    Index m, n, k;
  } kCases[] = {
      {"one token, one block", 1, 16, 32},
      {"two rows, which stream", 2, 115, 45},
      {"partial tiles on every edge", 7, 19, 77},
      {"several chunks of K", 5, 33, 2081},
      {"several blocks of rows", 271, 17, 33},
      {"one output", 30, 1, 1},
      {"no rows", 0, 8, 32},
      {"no outputs", 1, 0, 32},
      {"no terms, streamed", 1, 5, 0},
      {"no terms", 3, 5, 0},
  };
  for (const auto& c : kCases) {
    RandomData random;
    const Tensor x = random.normal({runs_many_rows() ? c.m : std::min<Index>(c.m, 8), fit(c.k)});
    const Tensor w = stored(random.normal({c.n, fit(c.k)}));
    for (const Activations activations : kPrecisions) {
      EXPECT_TRUE(matches_reference(x, w, {{}, activations})) << "; " << c.why;
      EXPECT_TRUE(matches_reference(x, w, {random.normal({c.n}), activations})) << "; " << c.why;
    }
  }
}

TEST_P(Linear, TakesAnyRankFloatDTypeAndStrides) {
  RandomData random;
  const Index k = fit(40);
  for (const DType dtype : kThreeFloats) {
    const Tensor w = slice(stored(random.normal({25, k}, dtype)), 0, 2, 23);
    const LinearOptions options{.bias = slice(random.normal({42}, dtype), 0, 0, 42, 2)};
    for (const Tensor& x :
         {random.normal({k}, dtype), transpose(random.normal({k, 3, 2}, dtype))}) {
      EXPECT_EQ(linear(x, w, options).dtype(), promote_types(dtype, w.dtype()));
      EXPECT_TRUE(matches_reference(x, w, options));
    }
  }
}

// P-13
TEST_P(CpuLinear, ARowHasTheSameBitsInAnyCall) {
  RandomData random;
  const Tensor x = random.normal({20, fit(1100)});
  const Tensor w = stored(random.normal({150, fit(1100)}));
  const Tensor packed = pack(w);
  for (const Activations activations : kPrecisions) {
    const LinearOptions options{random.normal({150}), activations};
    const Tensor want = linear(x, w, options);
    for (const int count : {1, 3, 8}) {
      const ScopedThreads use(count);
      for (const Index rows : {1, 2, 3, 4, 5, 6, 7, 13}) {
        EXPECT_TRUE(same_bits(linear(slice(x, 0, 20 - rows, 20), packed, options),
                              slice(want, 0, 20 - rows, 20)))
            << count << " threads";
      }
    }
  }
}

// P-6 (a), P-9
TEST_P(Linear, LargestCodesNeitherSaturateNorOverflow) {
  for (const Index rows : {1, 5}) {
    for (const double activation : {-3000, 3000}) {
      // In Q4_0, the first value gets code 0, and those of the other sign code 15.
      const auto extremes = [](Index i) { return i % 32 == 0 || i / 256 % 2 == 0 ? -16 : 16; };
      EXPECT_TRUE(matches_reference(filled({rows, 256}, activation),
                                    stored(tabulate({17, 256}, extremes)),
                                    {.activations = Activations::kInt8}));
    }
  }
}

TEST_P(Linear, ZeroAndTinyRowsStayFinite) {
  const Tensor w = pack(stored(RandomData().uniform({17, fit(64)}, -1, 1)));
  for (const double tiny : {0.0, 1e-38, 1e-44}) {
    const Tensor y = linear(filled({fit(64)}, tiny), w, {.activations = Activations::kInt8});
    EXPECT_TRUE(within_abs(y, filled({17}, 0), fit(64) * tiny));
  }
}

TEST_P(Linear, ANonFiniteValueSpoilsItsOwnRowAlone) {
  RandomData random;
  const Index k = fit(70);
  const Tensor clean = random.normal({3, k});
  const Tensor w = pack(stored(random.normal({33, k})));
  for (const Activations activations : kPrecisions) {
    const LinearOptions options{.activations = activations};
    const Tensor want = slice(linear(clean, w, options), 0, 0, 3, 2);
    for (const double bad : {std::nan(""), HUGE_VAL, -HUGE_VAL}) {
      const Tensor x = with_element(clean, k + 66, bad);
      const Tensor y = linear(x, w, options);
      const Tensor spoiled = slice(y, 0, 1, 2);
      EXPECT_TRUE(same_bits(slice(y, 0, 0, 3, 2), want));
      EXPECT_TRUE(same_bits(linear(slice(x, 0, 1, 2), w, options), spoiled));
      // Rounding loses the sign of an infinity's products, so only NaN is honest.
      const bool nan = std::isnan(bad) || activations == Activations::kInt8;
      EXPECT_TRUE(
          same_bits(spoiled, nan ? filled({1, 33}, NAN)
                                 : reference::linear(slice(x, 0, 1, 2), w).cast(DType::kFloat32)));
    }
  }
}

NYBBLE_TARGET_SUITE(Linears);
NYBBLE_CPU_SUITE(CpuLinears);

TEST_P(Linears, EachGivesTheBitsOfSeparateCalls) {
  RandomData random;
  std::vector<Projection> projections;
  const auto add = [&](const auto& store) {
    for (const Index n : {19, 0, 40}) {
      projections.push_back({pack(store(random.normal({n, 256}))), random.normal({n})});
    }
  };
  for (const Format format : formats()) {
    add([&](const Tensor& w) { return quantize(w, format); });
    projections.push_back({pack(filled({0, 256}, 0))});
  }
  for (const DType dtype : kThreeFloats) add([&](const Tensor& w) { return w.cast(dtype); });
  projections.push_back({quantize(random.normal({5, 256}), "q4_0")});

  for (const Index rows : {1, 2, full_or(9, 5)}) {
    const Tensor x = random.normal({rows, 256});
    for (const Activations activations : kPrecisions) {
      const std::vector<Tensor> got = linear_each(x, projections, activations);
      ASSERT_EQ(got.size(), projections.size());
      for (std::size_t i = 0; i < got.size(); ++i) {
        const auto& [w, bias] = projections[i];
        EXPECT_TRUE(same_bits(got[i], linear(x, w, {bias, activations}))) << "projection " << i;
      }
    }
  }
}

TEST_P(Linears, StoredCodesOfMinus128AreExact) {
  const Tensor w = from_codes("int8", {17, 64}, filled({17, 64}, -128, DType::kInt8),
                              {.scales = filled({17}, 1)});
  for (const Index rows : {1, 3}) {
    const Tensor y = linear(filled({rows, 64}, -127), pack(w), {.activations = Activations::kInt8});
    EXPECT_TRUE(exact(y, filled({rows, 17}, 64 * 127 * 128)));
  }
}

TEST_P(CpuLinears, ANanCodeSpoilsItsOwnOutputAlone) {
  constexpr Index kOutput = 18;
  const Tensor codes =
      with_element(filled({21, 96}, 0x38, DType::kUInt8), kOutput * 96 + 70, /*NaN*/ 0xFF);
  const Tensor w = from_codes("fp8_e4m3", {21, 96}, codes, {.scales = filled({}, 2)});
  for (const Index rows : {1, 5}) {
    const Tensor want = tabulate({rows, 21}, [](Index i) { return i % 21 == kOutput ? NAN : 192; });
    EXPECT_TRUE(same_bits(linear(filled({rows, 96}, 1), pack(w)), want));
  }
}

// The input gradient decodes 4 MiB of the weights at a time.
TEST_P(CpuLinears, TheInputGradientSpansSeveralSlabs) {
  RandomData random;
  const Tensor w = quantize(random.normal({531, 4128}), "q4_0");
  const Tensor x = random.normal({2, 4128});
  const Tensor cotangent = random.normal({2, 531});
  x.set_requires_grad(true);
  const Tensor got = vjp(linear(x, w), x, cotangent);
  EXPECT_TRUE(tight(got, reference::matmul(cotangent, w)));
  EXPECT_TRUE(same_bits(vjp(linear(x, pack(w)), x, cotangent), got));
}

TEST_P(Linears, TakeStridedWeights) {
  RandomData random;
  const Tensor x = random.normal({4, 300});
  for (const DType dtype : kThreeFloats) {
    const Tensor base = random.normal({300, 600}, dtype);
    EXPECT_TRUE(matches_reference(x, transpose(slice(base, 1, 0, 35)), {}));
    EXPECT_TRUE(matches_reference(x, slice(slice(base, 0, 0, 35), 1, 0, 600, 2), {}));
    EXPECT_TRUE(matches_reference(x, slice(slice(base, 0, 0, 70, 2), 1, 7, 307), {}));
  }
}

// More activations than the 16 MiB that are laid out at once.
TEST_P(CpuLinears, SpanSeveralSlabs) {
  RandomData random;
  const Tensor x = random.uniform({67, 1 << 16}, -1, 1);
  const Tensor w = random.normal({1, 1 << 16});
  EXPECT_TRUE(same_bits(slice(linear(x, w), 0, 30, 67), linear(slice(x, 0, 30, 67), w)));
}

TEST_P(Linears, NameOperandsThatDoNotFit) {
  const Tensor w = filled({4, 8}, 1);
  EXPECT_ERROR(linear(filled({2, 7}, 1), w), ShapeError, "x [2, 7] and w [4, 8]");
  EXPECT_ERROR(linear(filled({}, 1), w), ShapeError, "x []");
  EXPECT_ERROR(linear(w, w, {.bias = filled({8}, 1)}), ShapeError, "bias [8]");
  EXPECT_ERROR(linear(w.cast(DType::kInt32), w), DTypeError, "x is int32");
  EXPECT_ERROR(linear(w, Tensor()), ValueError, "undefined");
  const Tensor deep = filled({1, 131072}, 1);
  EXPECT_ERROR(linear(deep, quantize(deep, "int8"), {.activations = Activations::kInt8}),
               ShapeError, "overflow int32");
}

}  // namespace
}  // namespace nybble::testing
