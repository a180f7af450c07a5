#include "nybble/nybble.h"
#include "support/compare.h"
#include "support/data.h"
#include "support/errors.h"
#include "support/weight_types.h"

namespace nybble::testing {
namespace {

NYBBLE_WEIGHT_SUITE(Pack, weight_types());

TEST_P(Pack, LosesNothing) {
  for (const Index rows : {0, 1, 16, 35}) {
    for (const Index columns : {0, 1, 32, 131}) {
      const Tensor w = stored(RandomData().normal({rows, fit(columns)}));
      const Tensor packed = pack(w);
      EXPECT_TRUE(packed.is_packed());
      EXPECT_FALSE(w.is_packed());
      EXPECT_EQ(packed.format(), w.format());
      EXPECT_TRUE(same_bits(packed, w));
      EXPECT_TRUE(same_bits(pack(packed), w));
      EXPECT_TRUE(same_bits(transpose(packed), transpose(w)));
      EXPECT_TRUE(!is_format() || same_bits(packed.codes(), w.codes())) << w.shape();
    }
  }
}

// 19 rows, so that a panel would straddle two matrices.
TEST_P(Pack, LosesNothingOfAStack) {
  for (const Shape& shape : {Shape{3, 19, fit(45)}, Shape{2, 32, fit(64)}, Shape{0, 4, fit(32)}}) {
    const Tensor w = stored(RandomData().normal(shape));
    const Tensor packed = pack(w);
    EXPECT_TRUE(packed.is_packed());
    EXPECT_TRUE(same_bits(packed, w));
    EXPECT_TRUE(same_bits(packed.to(Device()), w));
    EXPECT_TRUE(shape[0] == 0 || same_bits(packed[{1}], w[{1}]));
    EXPECT_TRUE(!is_format() || same_bits(packed.codes(), w.codes())) << shape;
  }
}

TEST_P(Pack, AddsNoBytesToWholePanels) {
  const Tensor w = stored(RandomData().normal({32, fit(64)}));
  EXPECT_EQ(pack(w).nbytes(), w.nbytes());
}

TEST_P(Pack, TakesViews) {
  const Tensor w = stored(RandomData().normal({40, fit(64)}));
  for (const Tensor& view : {slice(w, 0, 3, 38), slice(w, 1, 1, 50, 2), transpose(w)}) {
    EXPECT_TRUE(same_bits(pack(view), view));
  }
}

TEST_P(Pack, RowsCanBeGathered) {
  const Tensor w = stored(RandomData().normal({35, fit(45)}));
  const std::vector<double> ids = {34, 0, 17, 17, 15, 32};
  const Values table(w);
  const Index width = w.shape(1);
  const Tensor want = tabulate({2, 3, width}, [&](Index i) {
    return table.real[static_cast<Index>(ids[i / width]) * width + i % width];
  });
  for (const Tensor& layout : {w, pack(w)}) {
    const Tensor at = from_values(ids, {2, 3}, DType::kInt32);
    EXPECT_TRUE(same_bits(embedding(layout, at), want.cast(w.dtype())));
    EXPECT_TRUE(same_bits(embedding(layout, at, DType::kFloat32), want));
    EXPECT_ERROR(embedding(layout, filled({1}, 35, DType::kInt64)), IndexError, "id 35");
    EXPECT_ERROR(embedding(layout, filled({1}, -1, DType::kInt64)), IndexError, "id -1");
  }
}

TEST(PackArguments, MustBeAMatrixOfWeights) {
  EXPECT_ERROR(pack(filled({32}, 1)), ShapeError, "expected a matrix");
  EXPECT_ERROR(pack(filled({1, 1, 2, 32}, 1)), ShapeError, "or a stack");
  EXPECT_ERROR(pack(filled({2, 2}, 1, DType::kInt32)), DTypeError, "int32");
}

}  // namespace
}  // namespace nybble::testing
