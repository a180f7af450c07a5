// Codes, scales and decoded values against those of each format's origin.

#include "support/golden.h"

#include <cmath>
#include <map>

#include "formats/elements.h"
#include "formats/scales.h"
#include "nybble/nybble.h"
#include "support/compare.h"
#include "support/data.h"

namespace nybble::testing {
namespace {

NYBBLE_TARGET_SUITE(Golden);

// `suffix` picks the fields of the second copy.
void expect_parts(const Tensor& q, const GoldenCase& golden, const std::string& suffix = "") {
  EXPECT_TRUE(same_bits(q.codes(), golden["codes" + suffix])) << "codes" << suffix;
  if (golden.has("scales" + suffix)) {
    EXPECT_TRUE(same_bits(*q.scales(), golden["scales" + suffix])) << "scales" << suffix;
  }
}

// Also rebuilds the tensor from the origin's parts, so that decoding is checked on its own.
void expect_origin(const Tensor& q, const GoldenCase& golden) {
  expect_parts(q, golden);
  const Tensor want = golden["dequant"];
  EXPECT_TRUE(same_bits(q.dequantize(want.dtype()), want));
  const Tensor rebuilt =
      from_codes(*q.format(), q.shape(), golden["codes"],
                 {.scales = golden["scales"], .amax = q.amax(), .element = q.element()});
  EXPECT_TRUE(same_bits(rebuilt, want));
}

std::vector<double> squared_errors(const Tensor& x, const Tensor& decoded, Index block) {
  const Values want(x);
  const Values got(decoded);
  std::vector<double> errors(ceil_div(x.size(), block));
  for (Index i = 0; i < x.size(); ++i) errors[i / block] += std::norm(got[i] - want[i]);
  return errors;
}

AssertionResult within_a_float16_ulp(const Tensor& got, const Tensor& want) {
  std::vector<double> ulps = want.to_vector<double>();
  for (double& ulp : ulps) ulp = std::exp2(std::max(std::logb(ulp), -14.0) - 10);
  return within(got, want, ulps);
}

// cider's [K / 2, N] with even k in the high half, as [N, K / 2] with it in the low half.
Tensor from_ciders_int4(const Tensor& codes) {
  return transpose(left_shift(codes, 4) | right_shift(codes, 4));
}

TEST_P(Golden, Scalars) {
  for_each_case("scalars", "e", 6, [](const GoldenCase& golden) {
    const Element element = parse_element(golden.text("elem"));
    const Tensor table = golden["table"];
    EXPECT_TRUE(same_bits(encode_elements(golden["input"], element), golden["codes"]));
    EXPECT_TRUE(same_bits(decode_elements(golden["codes"], element), golden["dequant"]));
    EXPECT_TRUE(
        same_bits(decode_elements(counting(table.shape(), 0, DType::kUInt8), element), table));
  });
}

// ccv truncates, so the nearest value is its own or the next.
TEST_P(Golden, Float16IsNoWorseThanCcvs) {
  const GoldenCase golden("scalars", "f16_rtz");
  const Values x(golden["input"]);
  const Values ours(golden["input"].cast(DType::kFloat16));
  const Values theirs(golden["dequant"]);
  for (std::size_t i = 0; i < x.real.size(); ++i) {
    if (std::abs(x.real[i]) >= 65520) continue;
    EXPECT_LE(std::abs(ours.real[i] - x.real[i]), std::abs(theirs.real[i] - x.real[i]));
  }
}

//
TEST_P(Golden, Fp8CurrentScaling) {
  for_each_case("fp8_tensor", "current", 20, [](const GoldenCase& golden) {
    const std::string format = "fp8_" + golden.text("elem");
    const Tensor q = quantize(
        golden["input"], format,
        {.pow2 = golden.number("pow2") == 1, .eps = golden.number("eps"), .columnwise = true});
    expect_origin(q, golden);
    expect_parts(*q.columnwise(), golden, "_t");
    expect_origin(
        quantize(golden["input"], format, {.multiplier = golden["multiplier"].item<float>()}),
        golden);
    DelayedScaling observer(format, {.device = target_device()});
    observer.quantize(golden["input"]);
    EXPECT_TRUE(same_bits(observer.amax(), golden["amax"]));
  });
}

TEST_P(Golden, Fp8Multipliers) {
  for_each_case("fp8_tensor", "rule", 4, [](const GoldenCase& golden) {
    Encoding encoding(Format("fp8_" + golden.text("elem")).spec());
    encoding.rule.pow2 = golden.number("pow2") == 1;
    const std::vector<float> peaks = golden["amax"].to_vector<float>();
    std::vector<float> scales(peaks.size());
    std::vector<float> multipliers(peaks.size());
    ScaleChooser(encoding, DType::kFloat32, 0, nullptr)
        .choose(peaks, reinterpret_cast<std::byte*>(scales.data()), multipliers.data());
    EXPECT_TRUE(same_bits(tensor(multipliers), golden["multiplier"]));
  });
}

TEST_P(Golden, Fp8DelayedScaling) {
  for_each_case("fp8_tensor", "delayed", 4, [](const GoldenCase& golden) {
    const bool is_max = golden.text("algo") == "max";
    DelayedScaling scaling("fp8_" + golden.text("elem"),
                           {.history = static_cast<Index>(golden.number("history")),
                            .margin = static_cast<Index>(golden.number("margin")),
                            .algorithm = is_max ? AmaxAlgorithm::kMax : AmaxAlgorithm::kMostRecent,
                            .device = target_device()});
    for (Index step = 0; step < golden["input"].shape(0); ++step) {
      SCOPED_TRACE(step);
      const Tensor q = scaling.quantize(golden["input"][step]);
      scaling.update();
      EXPECT_TRUE(same_bits(q.codes(), golden["codes"][step]));
      EXPECT_TRUE(same_bits((*q.scales())[0], golden["scales"][step]));
      EXPECT_TRUE(same_bits(q, golden["dequant"][step]));
      EXPECT_TRUE(same_bits(scaling.history(), golden["history"][step]));
      EXPECT_TRUE(same_bits(scaling.multiplier()[0], golden["next_multiplier"][step]));
    }
  });
}

TEST_P(Golden, Fp8Blocks) {
  for_each_case("fp8_block", "", 10, [](const GoldenCase& golden) {
    const Tensor q =
        quantize(golden["input"], golden.text("block") == "1x128" ? "fp8_block" : "fp8_block2d",
                 {.pow2 = golden.number("pow2") == 1,
                  .eps = golden.number("eps"),
                  .element = parse_element(golden.text("elem")),
                  .columnwise = true});
    expect_origin(q, golden);
    EXPECT_TRUE(same_bits(gemm_scales(q), golden["scales_gemm"]));
    if (golden.has("codes_t")) expect_parts(*q.columnwise(), golden, "_t");
  });
}

TEST_P(Golden, Mx) {
  const std::map<std::string, std::string> formats = {{"e4m3", "mxfp8"},
                                                      {"e5m2", "mxfp8_e5m2"},
                                                      {"e2m3", "mxfp6_e2m3"},
                                                      {"e3m2", "mxfp6_e3m2"},
                                                      {"e2m1", "mxfp4"}};
  for_each_case("mx", "", 13, [&](const GoldenCase& golden) {
    if (golden.has("swizzled")) {
      const Tensor scales = golden["scales"];
      EXPECT_TRUE(same_bits(swizzle_scales(scales), golden["swizzled"]));
      EXPECT_TRUE(same_bits(unswizzle_scales(golden["swizzled"], scales.shape(0), scales.shape(1)),
                            scales));
      return;
    }
    const Tensor q = quantize(golden["input"], formats.at(golden.text("elem")),
                              {.rule = parse_scale_rule(golden.text("rule")), .columnwise = true});
    expect_origin(q, golden);
    EXPECT_TRUE(same_bits(gemm_scales(q), swizzle_scales(golden["scales"])));
    if (!golden.has("codes_col")) return;
    EXPECT_TRUE(same_bits(transpose(q.columnwise()->codes()), golden["codes_col"]));
    EXPECT_TRUE(same_bits(transpose(*q.columnwise()->scales()), golden["scales_col"]));
  });
}

TEST_P(Golden, Nvfp4) {
  for_each_case("nvfp4", "b", 11, [](const GoldenCase& golden) {
    const Tensor x = golden["input"];
    const Tensor q = quantize(x, golden.text("block") == "1x16" ? "nvfp4" : "nvfp4_2d",
                              {.hadamard = golden.number("rht") == 1, .columnwise = true});
    expect_origin(q, golden);
    EXPECT_TRUE(same_bits(*q.amax(), golden["amax"]));
    if (!golden.has("codes_t")) return;
    expect_parts(*q.columnwise(), golden, "_t");
    EXPECT_TRUE(same_bits(*q.columnwise()->amax(), golden["amax_t"]));
    EXPECT_TRUE(!golden.has("rht_t") ||
                same_bits(hadamard_transform(transpose(x)), golden["rht_t"]));
  });
}

TEST_P(Golden, StochasticRounding) {
  const GoldenCase golden("nvfp4", "stochastic");
  std::vector<float> values = golden["input"].to_vector<float>();
  const std::vector<std::uint8_t> random = golden["random"].to_vector<std::uint8_t>();
  for (std::size_t i = 0; i < values.size(); ++i)
    values[i] = round_stochastically(values[i], random[i]);
  const Tensor codes = encode_elements(tensor(values), Element::kE2M1);
  EXPECT_TRUE(same_bits(codes, golden["codes"]));
  EXPECT_TRUE(same_bits(decode_elements(codes, Element::kE2M1), golden["dequant"]));
}

TEST_P(Golden, CidersWeights) {
  const GoldenCase rows("cider", "w8_channel");
  expect_origin(quantize(rows["input"], "int8"), rows);

  for_each_case("cider", "w8_group", 3, [](const GoldenCase& golden) {
    const Tensor q = quantize(golden["input"], "int8_g" + golden.text("group"));
    EXPECT_TRUE(same_bits(q.codes(), golden["codes"]));
    EXPECT_TRUE(same_bits(transpose(*q.scales()), golden["scales"]));
    EXPECT_TRUE(same_bits(q, golden["dequant"]));
  });

  const GoldenCase four("cider", "w4");
  const Tensor q = quantize(transpose(four["input"]), "int4");
  EXPECT_TRUE(same_bits(q.codes(), from_ciders_int4(four["codes"])));
  EXPECT_TRUE(same_bits(*q.scales(), four["scales"]));
  EXPECT_TRUE(same_bits(transpose(q), four["dequant"]));
}

TEST_P(Golden, CidersProducts) {
  const GoldenCase eight("cider", "linear_w8_channel");
  const Shape shape = eight["codes"].shape();
  const Tensor w8 = from_codes("int8", shape, eight["codes"], {eight["scales"], DType::kFloat16});
  EXPECT_TRUE(within_a_float16_ulp(linear(eight["input"], w8, {eight["bias"], Activations::kInt8}),
                                   eight["output"]));

  const GoldenCase four("cider", "linear_w4");
  const Tensor w4 =
      from_codes("int4", shape, from_ciders_int4(four["codes"]), {four["scales"], DType::kFloat16});
  EXPECT_TRUE(
      within_a_float16_ulp(linear(four["input"], w4, {{}, Activations::kInt8}), four["output"]));

  // cider has one activation scale for the row here, so only the weights can be compared.
  const GoldenCase groups("cider", "linear_w8_group64");
  const Tensor scales = transpose(groups["scales"]);
  const Tensor unsigned_codes = groups["codes"].cast(DType::kFloat32);
  EXPECT_TRUE(same_bits(
      from_codes("int8_g64", shape, groups["codes"], {scales}),
      (unsigned_codes - where(unsigned_codes > 127, 256.0, 0.0)) * repeat(scales, 64, 1)));
}

// G-19
TEST_P(Golden, CcvsInt8InFloat32) {
  const GoldenCase golden("ccv_int8", "rowwise_f32");
  const Tensor q = quantize(golden["input"], "int8", {.refine = true});
  expect_origin(q, golden);
  EXPECT_TRUE(same_bits(to_ccv_blob(q), golden["blob"]));
  EXPECT_TRUE(same_bits(from_ccv_blob(golden["blob"], q.shape()), golden["dequant"]));
}

// Both sets of codes go through one decoder. ccv's truncates, which in one row of this case, where
// the codes and the scale are equal, happens to land 0.9% nearer to the data.
TEST_P(Golden, CcvsInt8InFloat16IsNoWorseInAnyRow) {
  const GoldenCase golden("ccv_int8", "rowwise_f16");
  const Tensor x = golden["input"];
  const Tensor loaded = from_ccv_blob(golden["blob"], x.shape(), DType::kFloat16);
  EXPECT_TRUE(within_a_float16_ulp(loaded, golden["dequant"]));
  EXPECT_TRUE(same_bits(to_ccv_blob(loaded), golden["blob"]));

  const Tensor q = quantize(x, "int8", {.refine = true});
  const std::vector<double> ours = squared_errors(x, q, x.shape(1));
  const std::vector<double> theirs = squared_errors(x, loaded, x.shape(1));
  for (std::size_t row = 0; row < ours.size(); ++row) EXPECT_LE(ours[row], theirs[row]) << row;
}

TEST_P(Golden, ActivationsRoundByCcvsRule) {
  const GoldenCase golden("ccv_int8", "activation");
  const Index k = golden["input"].shape(1);
  const auto diagonal = [k](Index i) { return i / k == i % k ? 1 : 0; };
  const Tensor identity = from_codes("int8", {k, k}, tabulate({k, k}, diagonal, DType::kInt8),
                                     {.scales = filled({k}, 1)});
  EXPECT_TRUE(exact(linear(golden["input"], identity, {.activations = Activations::kInt8}),
                    golden["dequant"]));
}

TEST_P(Golden, Palettes) {
  for_each_case("ccv_palette", "", 9, [](const GoldenCase& golden) {
    const Tensor x = golden["input"];
    const std::string format = "palette" + golden.text("bits");
    const auto block = static_cast<Index>(golden.number("block"));
    EXPECT_TRUE(same_bits(
        from_codes(format, x.shape(), golden["blob"], {.dtype = x.dtype(), .block = block}),
        golden["dequant"]));
    const Tensor q = quantize(x, format, {.block = block});
    EXPECT_TRUE(golden.number("exact_encode") == 0 || same_bits(q.codes(), golden["blob"]));
    const std::vector<double> ours = squared_errors(x, q, block);
    const ScopedTarget host({Device(), Isa::kPortable});  // The errors are float64.
    const std::vector<double> theirs = golden["sse"].to_vector<double>();
    for (std::size_t i = 0; i < ours.size(); ++i) EXPECT_LE(ours[i], 1.001 * theirs[i]) << i;
  });
}

// The cases of GGUF's FP4 blocks, which exist only in files, are in tests/io.
TEST_P(Golden, GgufBlocks) {
  for (const Format format : formats()) {
    if (format.spec().family != Family::kGguf) continue;
    SCOPED_TRACE(format);
    const GoldenCase golden("gguf", format.name());
    const Tensor q = quantize(golden["input"], format);
    EXPECT_TRUE(same_bits(q.codes(), golden["codes"]));
    EXPECT_TRUE(same_bits(q, golden["dequant"]));

    const GoldenCase random("gguf", std::string(format.name()) + "_bits");
    EXPECT_TRUE(same_bits(from_codes(format, random["dequant"].shape(), random["codes"]),
                          random["dequant"]));
  }
}

}  // namespace
}  // namespace nybble::testing
