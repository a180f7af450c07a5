// Codes, scales and decoded values against those of each format's origin.

#include "support/golden.h"

#include <cmath>

#include "formats/format_spec.h"
#include "nybble/nybble.h"
#include "support/compare.h"
#include "support/data.h"
#include "support/weight_types.h"

namespace nybble::testing {
namespace {

struct Origin {
  std::string format;
  std::string file;
  std::string name;
  QuantizeOptions options;
};

std::vector<Origin> origins() {
  std::vector<Origin> all = {
      {"int8", "cider", "w8_channel"},
      {"int8", "ccv_int8", "rowwise_f32", {.refine = true}},
  };
  for (const Format format : formats()) {
    const std::string name(format.name());
    if (format.spec().gguf_type) all.push_back({name, "gguf", name});
  }
  return all;
}

std::vector<double> row_errors(const Tensor& x, const Tensor& decoded) {
  const Values want(x);
  const Values got(decoded);
  std::vector<double> errors(x.shape(0));
  for (Index i = 0; i < x.size(); ++i) errors[i / x.shape(1)] += std::norm(got[i] - want[i]);
  return errors;
}

NYBBLE_WEIGHT_SUITE(Origins, format_names());

TEST_P(Origins, GiveTheSameCodesScalesAndValues) {
  int checked = 0;
  for (const Origin& origin : origins()) {
    if (origin.format != type()) continue;
    SCOPED_TRACE(origin.name);
    const GoldenCase golden(origin.file, origin.name);
    const Tensor q = quantize(golden["input"], format(), origin.options);
    EXPECT_TRUE(same_bits(q.codes(), golden["codes"]));
    EXPECT_TRUE(same_bits(q.dequantize(), golden["dequant"]));
    if (q.scales()) {
      EXPECT_TRUE(same_bits(*q.scales(), golden["scales"]));
    }
    ++checked;
  }
  EXPECT_GT(checked, 0) << "every format needs a golden case";
}

NYBBLE_TARGET_SUITE(Golden);

TEST_P(Golden, GgufBlocksThatNoEncoderWritesDecodeAsInGgml) {
  for (const std::string& type : format_names()) {
    if (!Format(type).spec().gguf_type) continue;
    SCOPED_TRACE(type);
    const GoldenCase golden("gguf", type + "_bits");
    const Tensor want = golden["dequant"];
    EXPECT_TRUE(same_bits(from_codes(type, want.shape(), golden["codes"]).dequantize(), want));
  }
}

TEST_P(Golden, RefinedFloat16IsNoWorseThanCcvsOnAverage) {
  const GoldenCase golden("ccv_int8", "rowwise_f16");
  const Tensor x = golden["input"];
  const FromCodesOptions options{.scales = golden["scales"], .dtype = DType::kFloat16};
  const Tensor theirs = from_codes("int8", x.shape(), golden["codes"], options);
  const Tensor ours = quantize(x, "int8", {.refine = true});
  // Both searches are local and start from other scales, so either may win a single row. Rows
  // differ widely in size, so each counts by its ratio.
  const std::vector<double> got = row_errors(x, ours.dequantize());
  const std::vector<double> want = row_errors(x, golden["dequant"]);
  double excess = 0;
  for (std::size_t i = 0; i < got.size(); ++i) excess += got[i] == 0 ? 0 : got[i] / want[i] - 1;
  EXPECT_LE(excess, 0);

  std::vector<double> ulps = golden["dequant"].to_vector<double>();
  for (double& ulp : ulps) ulp = std::exp2(std::max(std::logb(ulp), -14.0) - 10);
  EXPECT_TRUE(within(theirs.dequantize(), golden["dequant"], ulps));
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

TEST_P(Golden, W8A8MatchesCider) {
  const GoldenCase golden("cider", "linear_w8_channel");
  const Tensor w =
      from_codes("int8", golden["codes"].shape(), golden["codes"], {.scales = golden["scales"]});
  const Tensor y = linear(golden["input"], w, {golden["bias"], Activations::kInt8});
  EXPECT_TRUE(within_rel(y, golden["output"], 2 * unit_roundoff(DType::kFloat16)));
}

}  // namespace
}  // namespace nybble::testing
