// The indexing kernels give the CPU's bits.

#include <gtest/gtest.h>

#include "gpu/gpu_suite.h"
#include "nybble/nybble.h"
#include "support/compare.h"
#include "support/data.h"
#include "support/errors.h"

namespace nybble::testing {
namespace {

NYBBLE_GPU_SUITE(GpuIndexing);

TEST_P(GpuIndexing, ReadsAndWritesElementsOfEverySize) {
  RandomData random;
  const Tensor indices = random.integers({300}, -35, 34);
  for (const DType dtype : {DType::kBool, DType::kFloat16, DType::kFloat32, DType::kInt64}) {
    SCOPED_TRACE(dtype);
    const Tensor x = random.integers({3, 35, 5}, -2, 2).cast(dtype);
    const Tensor updates = random.integers({3, 300, 5}, -2, 2).cast(dtype);
    const Tensor device = on_device(x);
    EXPECT_TRUE(same_bits(take(flip(device), on_device(indices), 1), take(flip(x), indices, 1)));
    assign(flip(device), {Slice{}, on_device(indices)}, on_device(updates));
    assign(flip(x), {Slice{}, indices}, updates);
    EXPECT_TRUE(same_bits(device, x));
  }
}

TEST_P(GpuIndexing, IntegerSumsWrapAndCarry) {
  RandomData random;
  const Tensor rows = random.integers({50, 1}, 0, 6);
  for (const DType dtype : {DType::kInt8, DType::kInt64}) {
    const Tensor updates = random.integers({50, 3}, -(Index{1} << 40), Index{1} << 40).cast(dtype);
    const Tensor x = counting({7, 3}, 0, dtype);
    EXPECT_TRUE(same_bits(scatter(on_device(x), on_device(rows), on_device(updates)),
                          scatter(x, rows, updates)));
  }
}

// Row 1 gets more updates than one invocation may loop over.
TEST_P(GpuIndexing, KeepsTheOrderOfUpdatesAcrossDispatches) {
  RandomData random;
  const Tensor rows =
      with_element(with_element(filled({70'001}, 1, DType::kInt64), 9, 2), 50'000, 0);
  const Tensor updates = random.normal({70'001, 2});
  const Tensor x = random.normal({4, 2});
  const Tensor starts = expand_dims(rows, 1);
  const Tensor device = on_device(x);
  EXPECT_TRUE(same_bits(scatter(device, on_device(starts), on_device(updates)),
                        scatter(x, starts, updates)));
  assign(device, {on_device(rows)}, on_device(updates));
  assign(x, {rows}, updates);
  EXPECT_TRUE(same_bits(device, x));
}

TEST_P(GpuIndexing, ListsTrueValuesAroundChunksAndAtAnyOffset) {
  const Tensor mask = RandomData().normal({70'000}) > 0;
  for (const Slice& part : {Slice{0, 31}, Slice{0, 32}, Slice{0, 33}, Slice{3, 100}, Slice{}}) {
    EXPECT_TRUE(same_bits(nonzero(on_device(mask)[part])[0], nonzero(mask[part])[0]));
  }
  const Tensor all = ones({64}, DType::kBool);
  EXPECT_TRUE(same_bits(nonzero(on_device(all))[0], nonzero(all)[0]));
}

TEST_P(GpuIndexing, ChecksBothWordsOfIndicesThatTheDeviceComputed) {
  const Tensor indices = on_device(tensor<Index>({1, Index{1} << 32})).copy();
  EXPECT_ERROR(take(on_device(counting({3})), indices), IndexError, "index 4294967296");
  EXPECT_ERROR(cross_entropy(on_device(counting({2, 3})), indices), IndexError,
               "target 4294967296");
}

}  // namespace
}  // namespace nybble::testing
