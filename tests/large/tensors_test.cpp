#include "nybble/nybble.h"
#include "support/compare.h"
#include "support/data.h"

namespace nybble::testing {
namespace {

// P-21. It has over 2^31 elements and over 4 GiB, and the test needs about 11 GB.
TEST(LargeTensors, TheLastRowIsAsRightAsTheFirst) {
  const Tensor row = RandomData().normal({1, 32'800}, DType::kBFloat16);
  const Tensor sum = full({65'536, 32'800}, 0.25, DType::kBFloat16) + row;
  const auto expect_rows = [](const Tensor& x, const Tensor& want) {
    for (const Index i : {0, 32'768, 65'535}) EXPECT_TRUE(same_bits(x[i], want[0])) << "row " << i;
  };
  expect_rows(sum, row + 0.25);
  for (const Format format : {"fp8_e4m3", "int8", "mxfp4", "nvfp4", "q4_0"}) {
    SCOPED_TRACE(format);
    expect_rows(quantize(sum, format).dequantize(), quantize(row + 0.25, format).dequantize());
  }
}

}  // namespace
}  // namespace nybble::testing
