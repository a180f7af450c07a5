// What only some formats have: their options, and the parts that checkpoints bring.

#include <cmath>

#include "formats/storage.h"
#include "nybble/nybble.h"
#include "support/data.h"
#include "support/errors.h"
#include "support/reference.h"
#include "support/targets.h"

namespace nybble::testing {
namespace {

NYBBLE_TARGET_SUITE(Options);

// P-4
TEST_P(Options, TheMxRuleDecidesWhetherThePeakSaturates) {
  const Tensor x = filled({32}, 500);
  const Tensor floored = quantize(x, "mxfp8", {.rule = ScaleRule::kFloor});
  EXPECT_TRUE(exact(*floored.scales(), {127}));
  EXPECT_TRUE(exact(floored, filled({32}, 448)));
  EXPECT_TRUE(exact(*quantize(x, "mxfp8").scales(), {128}));
  EXPECT_TRUE(exact(quantize(x, "mxfp8"), filled({32}, 512)));
}

TEST_P(Options, Fp6TakesSixBitsInMemory) {
  const Tensor q = quantize(RandomData().normal({4, 64}), "mxfp6_e3m2");
  EXPECT_EQ(q.nbytes(), 4 * (48 + 2));
  EXPECT_EQ(q.codes().shape(), q.shape());
  EXPECT_FALSE(q.codes().is_writable());
}

TEST_P(Options, StochasticRoundingHasNoBiasAndFollowsItsSeed) {
  // The 6 in each block makes every scale 1.
  constexpr Index kRows = 8192;
  const Tensor row =
      from_values({6, 0.1, -0.3, 0.75, 1.2, -1.9, 2.2, 3.5, -4.4, 5.9, 0, 1, -2, 4, 0.5, 3}, {16});
  const Tensor x = broadcast_to(row, {kRows, 16});
  const Tensor q = quantize(x, "nvfp4", {.stochastic = true, .seed = 1});
  // Five standard errors at the widest step, and the 1/256 of it that a random byte resolves.
  EXPECT_TRUE(within_abs(mean(q, 0), row, 5 / std::sqrt(kRows) + 2.0 / 256));
  EXPECT_FALSE(within_abs(mean(quantize(x, "nvfp4"), 0), row, 0.3));
  EXPECT_TRUE(within_ulp(slice(q, 1, 10, 16), slice(x, 1, 10, 16), 2));

  EXPECT_FALSE(same_storage(quantize(x, "nvfp4", {.stochastic = true, .seed = 2}), q));
  EXPECT_FALSE(same_storage(quantize(x, "nvfp4", {.stochastic = true}),
                            quantize(x, "nvfp4", {.stochastic = true})));
  const auto from_the_default_source = [&] {
    default_rng().seed(5);
    const Tensor target = q.copy();
    assign(target, x);
    return target;
  };
  EXPECT_TRUE(same_storage(from_the_default_source(), from_the_default_source()));
  const ScopedTarget portable({Device(), Isa::kPortable});
  const ScopedThreads alone(1);
  EXPECT_TRUE(same_storage(quantize(x.to(Device()), "nvfp4", {.stochastic = true, .seed = 1}), q));
}

TEST_P(Options, TheHadamardTransformCancelsInAProductOfRaggedOperands) {
  RandomData random;
  const Tensor x = random.normal({37, 8});
  const Tensor y = random.normal({37, 5});
  const Tensor want = reference::matmul(transpose(x), y);
  EXPECT_TRUE(within_l2(linear(hadamard_transform(transpose(x)), hadamard_transform(transpose(y))),
                        want, 1e-2));

  const Tensor q = quantize(x, "nvfp4", {.hadamard = true});
  EXPECT_TRUE(same_bits(q, quantize(x, "nvfp4")));
  EXPECT_EQ(q.columnwise()->shape(), (Shape{8, 48}));
  EXPECT_TRUE(within_l2(
      linear(*q.columnwise(), *quantize(y, "nvfp4", {.hadamard = true}).columnwise()), want, 0.2));
}

// P-2
TEST_P(Options, ImportanceLowersTheWeightedErrorAndZerosMeanNone) {
  RandomData random;
  const Tensor x = random.normal({2, 512});
  const Tensor importance = exp(2 * random.normal({512}));
  for (const Format format : formats()) {
    if (format.spec().family != Family::kGguf) continue;
    SCOPED_TRACE(format);
    const Tensor unweighted = quantize(x, format);
    const auto error = [&](const Tensor& q) {
      return sum(importance * (q - x) * (q - x)).item<double>();
    };
    const double ratio = error(quantize(x, format, {.importance = importance})) / error(unweighted);
    EXPECT_LE(ratio, 0.8);
    EXPECT_TRUE(same_storage(quantize(x, format, {.importance = filled({512}, 0)}), unweighted));
    EXPECT_TRUE(
        within_abs(quantize(x * 1e-11, format, {.importance = importance}), x * 1e-11, 1e-10));
  }
  EXPECT_ERROR(quantize(x, "q4_k", {.importance = filled({511}, 1)}), ShapeError, "[511]");
  EXPECT_ERROR(quantize(x, "q4_k", {.importance = -importance}), ValueError, "negative");
  EXPECT_ERROR(quantize(x, "q4_k", {.importance = with_element(importance, 3, NAN)}), ValueError,
               "not finite");
}

TEST_P(Options, RefiningNeverRaisesTheError) {
  const Tensor x = RandomData().normal({6, 300});
  for (const Format format : {"int8", "int8_g64", "int4"}) {
    const auto errors = [&](bool refine) {
      return sum(power(quantize(x, format, {.refine = refine}) - x, 2), 1);
    };
    EXPECT_TRUE(all(errors(true) < errors(false)).item<bool>()) << format;
  }
}

TEST_P(Options, AnyBlockShapeScalesEachBlockAsIfAlone) {
  const Tensor x = RandomData().normal({11, 47});
  for (const Format format : {"fp8_block", "int8", "int4"}) {
    for (const BlockShape block :
         {BlockShape(3, 10), BlockShape(4, 0), BlockShape(0, 0), BlockShape(1, 2)}) {
      const Tensor q = quantize(x, format, {.block = block});
      const Index height = block.rows == 0 ? 11 : block.rows;
      const Index width = block.columns == 0 ? 47 : block.columns;
      // The last block is ragged both ways.
      const Shape corner{10 / height * height, 46 / width * width};
      const Tensor alone =
          quantize(flatten(slice(x, corner, x.shape())), format, {.block = BlockShape(1, 0)});
      EXPECT_TRUE(same_bits(flatten(slice(q, corner, x.shape())), alone)) << format << " " << block;
    }
  }
}

TEST_P(Options, CheckpointPartsDecodeByTheirOwnFormulas) {
  RandomData random;
  const Tensor q = quantize(random.normal({5, 48}), "nvfp4");
  const Tensor elements =
      from_codes("nvfp4", q.shape(), q.codes(), {filled({5, 3}, 0x38, DType::kUInt8)});
  const Tensor scales = repeat(decode_elements(*q.scales(), Element::kE4M3), 16, 1);
  const Tensor factor = filled({}, 0.37);
  const Tensor times =
      from_codes("nvfp4", q.shape(), q.codes(), {.scales = q.scales(), .tensor_scale = factor});
  const Tensor over =
      from_codes("nvfp4", q.shape(), q.codes(), {.scales = q.scales(), .tensor_divisor = factor});
  EXPECT_TRUE(same_bits(times, elements * (scales * factor)));
  EXPECT_TRUE(same_bits(over, elements * (scales / factor)));
  EXPECT_TRUE(within_ulp(from_codes("nvfp4", q.shape(), q.codes(),
                                    {.scales = q.scales(), .tensor_scale = q.tensor_scale()}),
                         q, 2));
  for (const Tensor& target : {times.copy(), over.copy()}) {
    assign(target, q * 100);
    EXPECT_TRUE(within_l2(target, q * 100, 1e-6));
  }

  const Tensor codes = random.integers({5, 48}, -128, 127, DType::kInt8);
  const Tensor steps = random.uniform({5, 2}, 0.1, 1, DType::kFloat16);
  const Tensor zeros = random.integers({5, 2}, -128, 127, DType::kInt8);
  const Tensor affine =
      from_codes("int8", {5, 48}, codes, {.scales = steps, .block = 24, .zero_points = zeros});
  const Tensor want = (codes.cast(DType::kFloat32) - repeat(zeros, 24, 1)) * repeat(steps, 24, 1);
  EXPECT_TRUE(same_bits(affine, want));
  EXPECT_TRUE(same_bits(slice(affine, {1, 24}, {3, 48}), slice(want, {1, 24}, {3, 48})));
  EXPECT_ERROR(from_codes("int8", {5, 48}, codes, {.scales = transpose(steps), .block = 24}),
               FormatError, "scales [2, 5]");
}

TEST_P(Options, AWriteKeepsTheOptionsAndTheSecondCopy) {
  RandomData random;
  const Tensor x = random.normal({32, 64});
  const std::pair<Format, QuantizeOptions> cases[] = {
      {"mxfp4", {.rule = ScaleRule::kUp, .columnwise = true}},
      {"fp8_block", {.pow2 = false, .eps = 9, .element = Element::kE5M2, .columnwise = true}},
      {"nvfp4", {.hadamard = true}},
      {"int4", {.refine = true, .columnwise = true}},
  };
  for (const auto& [format, options] : cases) {
    const Tensor q = quantize(random.normal(x.shape()), format, options);
    assign(reshape(q, {2, 16, 64}), reshape(x, {2, 16, 64}));
    EXPECT_TRUE(same_storage(q, quantize(x, format, options))) << format;
    EXPECT_ERROR(assign(q[0], 1), ValueError, "read-only");
    EXPECT_ERROR(assign(*q.columnwise(), 1), ValueError, "read-only");
  }
}

TEST_P(Options, ConvertedPartsAreNotHalfShared) {
  const Tensor q = quantize(RandomData().normal({4, 64}), "int8");
  const Tensor before = q.copy();
  from_codes("int8", q.shape(), q.codes(), {q.scales()->cast(DType::kFloat16)}) += 100;
  EXPECT_TRUE(same_storage(q, before));
  const Tensor blob = to_ccv_blob(q);
  from_ccv_blob(blob, q.shape()) += 100;
  EXPECT_TRUE(same_bits(blob, to_ccv_blob(q)));
}

TEST_P(Options, TheSecondCopyPassesGradientsOrRaises) {
  const Tensor x = variable(RandomData().normal({2, 3, 16}));
  const Tensor weights = counting({16, 2, 3});
  const Tensor second = *quantize(x, "fp8_e4m3", {.columnwise = true}).columnwise();
  EXPECT_TRUE(exact(grad(sum(second * weights), x), moveaxis(weights, 0, -1)));
  EXPECT_ERROR(sum(*quantize(x, "nvfp4", {.hadamard = true}).columnwise()).backward(), ContextError,
               "hadamard");
  EXPECT_TRUE(exact(quantize(filled({}, 2), "palette4", {.columnwise = true}) += 5, filled({}, 7)));
}

TEST_P(Options, ThoseThatAFormatLacksAreNamed) {
  const Tensor x = filled({32}, 1);
  EXPECT_ERROR(quantize(x, "q4_0", {.refine = true}), FormatError,
               "no option 'refine'; it takes search, importance");
  EXPECT_ERROR(quantize(x, "nvfp4", {.rule = ScaleRule::kFloor}), FormatError, "'rule'");
  EXPECT_ERROR(quantize(x, "mxfp4", {.block = 16}), FormatError, "'block'");
  EXPECT_ERROR(quantize(x, "fp8_block", {.element = Element::kE2M1}), FormatError, "e4m3 or e5m2");
  EXPECT_ERROR(quantize(x, "fp8_block", {.eps = -1}), FormatError, "eps -1");
  EXPECT_ERROR(quantize(x, "palette5", {.block = 12}), FormatError, "multiple of 8");
  EXPECT_ERROR(quantize(x, "palette4", {.block = 0}), FormatError, "positive");
  EXPECT_ERROR(quantize(x, "int8", {.block = -4}), FormatError, "block 1x-4");
  EXPECT_ERROR(quantize(x, "q8_0", {.columnwise = true}), ShapeError, "columnwise");
  for (const float multiplier : {0.F, -1.F, 1e-39F, HUGE_VALF, NAN}) {
    EXPECT_ERROR(quantize(x, "fp8_e4m3", {.multiplier = multiplier}), FormatError, "multiplier");
  }
  EXPECT_ERROR(DelayedScaling("mxfp8"), FormatError, "mxfp8");
  EXPECT_ERROR(DelayedScaling("fp8_e5m2", {.history = 0}), ValueError, "history 0");
  EXPECT_ERROR(gemm_scales(quantize(x, "int8")), FormatError, "int8");
  EXPECT_ERROR(x.codes(), FormatError, "quantize it first");
}

TEST(Formats, AreFoundInAnyLetterCase) {
  EXPECT_EQ(Format("Q4_0").name(), "q4_0");
  EXPECT_ERROR(Format("q9_9"), FormatError, "'q9_9'; expected one of");
}

}  // namespace
}  // namespace nybble::testing
