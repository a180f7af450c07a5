// P-21, without the memory: tensors span gigabytes of address space, of which only the pages that
// are written exist.

#include <sys/mman.h>

#include <cstring>

#include "nybble/nybble.h"
#include "support/compare.h"
#include "support/data.h"
#include "support/targets.h"

namespace nybble::testing {
namespace {

// Zero bytes that are written through `data`.
struct SparseBytes {
  explicit SparseBytes(Index bytes)
      : data(static_cast<std::uint8_t*>(mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0))) {
    if (data == MAP_FAILED) throw std::runtime_error("cannot reserve address space");
    tensor = from_memory(data, {bytes}, {}, [start = data, bytes] { munmap(start, bytes); });
  }

  std::uint8_t* data;
  Tensor tensor;
};

TEST(LargeOffsets, TheLastRowOfAQuantizedTensorIsRight) {
  constexpr Index kRows = 300'000;
  constexpr Index kColumns = 32'768;
  for (const Format format : formats()) {
    // One row is not a whole 2-D block, and from_codes would have to read every FP6 code.
    if (format.block().rows > 1 || format.name().starts_with("mxfp6")) continue;
    SCOPED_TRACE(format);
    const Tensor row = quantize(RandomData().normal({1, kColumns}), format);
    const Tensor codes = row.codes();
    const SparseBytes bytes(kRows * codes.size());
    std::memcpy(bytes.data + (kRows - 1) * codes.size(), codes.data(), codes.size());
    FromCodesOptions options{.scales = row.scales(), .amax = row.amax()};
    const Index scale_bytes = row.scales() ? row.scales()->nbytes() : 0;
    const SparseBytes scales(kRows * scale_bytes + 1);
    if (row.scales() && format.block().rows == 1) {
      std::memcpy(scales.data + (kRows - 1) * scale_bytes, row.scales()->data(), scale_bytes);
      options.scales =
          from_memory(scales.data, row.scales()->dtype(), {kRows, row.scales()->size()});
    }

    const Tensor large = from_codes(format, {kRows, kColumns}, bytes.tensor, options);
    EXPECT_EQ(large.nbytes(), format.nbytes({kRows, kColumns}));
    EXPECT_TRUE(same_bits(slice(large, 0, kRows - 1, kRows), row));
    EXPECT_TRUE(same_bits(embedding(large, tensor({kRows - 1})), row));
  }
}

TEST(LargeOffsets, KernelsReachRowsThatLieFarApart) {
  constexpr Index kRows = 18;
  constexpr Index kStride = Index{1} << 28;
  for (const Isa isa : supported_isas()) {
    const ScopedTarget use({Device(), isa});
    const Tensor near = RandomData().normal({kRows, 64});
    const SparseBytes bytes(kRows * kStride * 4);
    for (Index row = 0; row < kRows; ++row) {
      std::memcpy(bytes.data + row * kStride * 4, slice(near, 0, row, row + 1).data(), 256);
    }
    const Tensor far =
        from_memory(bytes.data, DType::kFloat32, near.shape(), {Strides{kStride, 1}});
    EXPECT_TRUE(same_bits(far + far, near + near));
    EXPECT_TRUE(same_bits(quantize(far, "q8_0"), quantize(near, "q8_0")));
    EXPECT_TRUE(same_bits(linear(far, far), linear(near, near)));
    EXPECT_TRUE(same_bits(matmul(transpose(far), far), matmul(transpose(near), near)));
  }
}

}  // namespace
}  // namespace nybble::testing
