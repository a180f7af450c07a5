// A format of elements times scales needs only its row to work on the CPU. These are not in the
// registry, so no kernel was written with them in mind.

#include "formats/format_spec.h"
#include "nybble/nybble.h"
#include "support/compare.h"
#include "support/data.h"
#include "support/reference.h"
#include "support/targets.h"

namespace nybble::testing {
namespace {

NYBBLE_CPU_SUITE(NewRows);

TEST_P(NewRows, RoundTripAndMultiply) {
  // On normal data, rounding costs about 12% in E2M1 and 1% in int8.
  static constexpr struct {
    FormatSpec spec;
    double error;
  } kCases[] = {
      {{"mxint8", "integers that a scale multiplies", Family::kMx, Element::kInt8, 32}, 0.02},
      {{"fp4_g64", "floats that a scale divides", Family::kInteger, Element::kE2M1, 64}, 0.15},
      {{"mxfp4_g64", "wider than MX's decoders take", Family::kMx, Element::kE2M1, 64}, 0.15},
      {{"nvfp4_g32", "wider than NVFP4's decoder takes", Family::kNvfp4, Element::kE2M1, 32}, 0.15},
  };
  for (const auto& c : kCases) {
    SCOPED_TRACE(c.spec.description);
    RandomData random;
    const Tensor w = random.normal({19, 256}) * 0.1;
    const Tensor q = quantize(w, Format(c.spec));
    const Tensor values = q.dequantize();
    EXPECT_TRUE(within_l2(values, w, c.error));

    const Tensor x = random.normal({3, 256});
    const auto want = reference::linear(x, values);
    for (const Tensor& layout : {q, pack(q)}) {
      EXPECT_TRUE(tight(linear(x, layout), want));
      EXPECT_TRUE(within_l2(linear(x, layout, {.activations = Activations::kInt8}), want, 0.02));
    }
  }
}

}  // namespace
}  // namespace nybble::testing
