// Memory, transfers and waiting.

#include "backends/backend.h"
#include "nybble/nybble.h"
#include "support/compare.h"
#include "support/data.h"
#include "support/errors.h"

namespace nybble::testing {
namespace {

TEST(CudaRuntime, RunningOutOfMemoryLeavesTheDeviceUsable) {
  const Tensor kept = counting({3}).to("cuda");
  EXPECT_ERROR(zeros({Index{1} << 42}, DType::kFloat32, "cuda"), MemoryError,
               "cuda: out of device memory");
  Backend& backend = Device("cuda").backend();
  std::vector<std::shared_ptr<Buffer>> held;
  const auto fill = [&] {
    for (;;) held.push_back(backend.allocate(Index{1} << 30));
  };
  EXPECT_ERROR(fill(), MemoryError, "out of device memory");
  // Freed memory can be had again at once, though the device has not come that far.
  held.pop_back();
  EXPECT_NO_THROW(backend.allocate(Index{1} << 30));
  EXPECT_TRUE(exact(kept + 1, {1, 2, 3}));
}

TEST(CudaRuntime, TransfersGoRoundThePinnedRing) {
  const Tensor large = arange(0, 5'000'001, 1, DType::kInt32);
  std::vector<Tensor> small;
  small.reserve(40);
  for (int i = 0; i < 40; ++i) small.push_back(full({200'001}, i, DType::kInt32).to("cuda"));
  EXPECT_TRUE(all(large.to("cuda").to("cpu") == large).item<bool>());
  for (int i = 0; i < 40; ++i) EXPECT_TRUE(all(small[i].to("cpu") == i).item<bool>()) << i;
}

TEST(CudaRuntime, AnEventPassesOnlyWithItsWork) {
  const Stream stream("cuda");
  Tensor x = zeros({4096}, DType::kFloat32, "cuda");
  {
    const StreamScope scope(stream);
    for (int i = 0; i < 50; ++i) x = x + i;
  }
  const Event end = stream.record();
  while (!end.is_done()) {
  }
  EXPECT_TRUE(exact(x, filled({4096}, 1225)));
}

TEST(CudaExchange, SharesMemoryBothWays) {
  const Tensor owner = counting({2, 3}).to("cuda");
  bool is_released = false;
  {
    const Tensor row = owner[1];
    const Tensor view = from_memory(
        const_cast<void*>(row.device_address()), DType::kFloat32, {2},
        {.strides = Strides{2}, .deleter = [&] { is_released = true; }, .device = "cuda"});
    EXPECT_EQ(view.device(), Device("cuda"));
    EXPECT_TRUE(exact(view, {3, 5}));
    assign(view, -view);
    EXPECT_FALSE(is_released);
  }
  EXPECT_TRUE(is_released);
  EXPECT_TRUE(exact(flatten(owner), {0, 1, 2, -3, 4, -5}));
}

TEST(CudaExchange, RefusesWhatItCannotShare) {
  float host[2] = {};
  int releases = 0;
  EXPECT_ERROR(
      from_memory(host, DType::kFloat32, {2}, {.deleter = [&] { ++releases; }, .device = "cuda"}),
      DeviceError, "memory of");
  EXPECT_EQ(releases, 1);
  const Tensor x = filled({1, 32}, 1);
  EXPECT_ERROR(from_memory(const_cast<void*>(x.to("cuda").device_address()), DType::kComplex64, {0},
                           {.device = "cuda"}),
               DeviceError, "complex64");
  EXPECT_ERROR(quantize(x, "q4_0").to("cuda").device_address(), FormatError, "quantized");
  EXPECT_EQ(x.device_address(), x.data());
}

TEST(CudaLimits, AreErrors) {
  EXPECT_ERROR(zeros({2}, DType::kComplex64).to("cuda"), DeviceError, "cuda has no complex64");
  EXPECT_ERROR(transpose(zeros(Shape::filled(17, 2), DType::kFloat32, "cuda")) + 1, DeviceError,
               "over 16 separate axes");
}

}  // namespace
}  // namespace nybble::testing
