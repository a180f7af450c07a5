// Batching, the pool, the pipeline cache, and what happens at a device's limits.

#include "backends/webgpu/arrays.h"
#include "backends/webgpu/dispatch.h"
#include "formats/storage.h"
#include "nybble/nybble.h"
#include "support/compare.h"
#include "support/data.h"
#include "support/errors.h"
#include "tensor/tensor_impl.h"
#include "webgpu/own_gpu.h"

namespace nybble::testing {
namespace {

TEST(WebGpuRuntime, BatchesKernelsReusesPagesAndCompilesOnce) {
  OwnGpu gpu;
  Tensor x = zeros({2000}, DType::kFloat32, gpu.device());
  const auto add_up = [&] {
    for (int i = 0; i < 500; ++i) x = x + 1;
    synchronize(gpu.device());
  };
  add_up();
  const auto before = gpu.runtime()->commands.counts();
  const auto pipelines = gpu.runtime()->pipelines.size();
  const auto pages = gpu.runtime()->pool.pages_made();
  add_up();
  const auto after = gpu.runtime()->commands.counts();
  EXPECT_EQ(after.dispatches - before.dispatches, 500);
  EXPECT_LE(after.submissions - before.submissions, 5);
  EXPECT_EQ(after.bytes_read, 0);
  EXPECT_EQ(gpu.runtime()->pipelines.size(), pipelines);
  EXPECT_LE(gpu.runtime()->pool.pages_made(), pages + 2);
  EXPECT_TRUE(exact(x, std::vector<double>(2000, 1000)));
}

TEST(WebGpuRuntime, SmallUploadsDoNotPileUp) {
  OwnGpu gpu;
  const Tensor one = ones({1});
  const Tensor two = one.to(gpu.device()) + 1;  // It frees pages that the open batch reads.
  const auto pages = gpu.runtime()->pool.pages_made();
  for (int i = 0; i < 5000; ++i) one.to(gpu.device());
  EXPECT_GE(gpu.runtime()->commands.counts().submissions, 4);
  EXPECT_LE(gpu.runtime()->pool.pages_made(), pages + 1);
  EXPECT_TRUE(exact(two, filled({1}, 2)));
}

TEST(WebGpuRuntime, SharesNoMemory) {
  float host[2] = {};
  int releases = 0;
  EXPECT_ERROR(
      from_memory(host, DType::kFloat32, {2}, {.deleter = [&] { ++releases; }, .device = "webgpu"}),
      DeviceError, "memory of");
  EXPECT_EQ(releases, 1);
  EXPECT_ERROR(ones({2}).to("webgpu").device_address(), DeviceError, "no addresses");
}

TEST(WebGpuRuntime, AnUploadWaitsForTheKernelsThatReadItsPage) {
  for (const Index size : {1, 100'000}) {
    std::vector<Tensor> doubled(300);
    for (int i = 0; i < 300; i += size > 1 ? 30 : 1)
      doubled[i] = filled({size}, i).to("webgpu") * 2;
    for (int i = 0; i < 300; i += size > 1 ? 30 : 1)
      EXPECT_TRUE(exact(doubled[i], filled({size}, 2 * i)));
  }
}

TEST(WebGpuRuntime, ForgetsTheIndicesThatItSentOnceTheyChange) {
  const Tensor table = counting({3, 2}).to("webgpu");
  const Tensor ids = tensor<Index>({0, 2}).to("webgpu");
  EXPECT_TRUE(exact(embedding(table, ids), {0, 1, 4, 5}));
  ids += 1;
  EXPECT_TRUE(exact(ids, {1, 3}));
  EXPECT_ERROR(embedding(table, ids), IndexError, "id 3");
}

// Few bindings reach as far with large pages, so the kernels must give the same bits with small
// ones.
TEST(WebGpuLimits, OperandsSpanPagesAndGridsFold) {
  const auto compute = [](Device device) {
    RandomData random;
    const Tensor x = random.normal({67, 96}).to(device);
    const Tensor w = random.normal({130, 96}).to(device);
    const Tensor ids = random.integers({150}, 0, 129).to(device);
    const Tensor q = pack(quantize(concatenate({w, w, w}), "mxfp8"));
    const Tensor heads = reshape(x, {1, 67, 3, 32});
    const Tensor halves = w.cast(DType::kFloat16);
    halves[Slice{1, 130, 3}] += flip(halves, 0)[Slice{0, 43}];
    return std::vector{
        halves,       transpose(w) * 2, sum(w, 0),
        argsort(x),   w[ids],           embedding(q, ids),
        softmax(x),   linear(x, w),     matmul(flip(halves, 0), transpose(halves)),
        linear(x, q), linear(x[0], q),  attention(heads, heads, heads, {.causal = true})};
  };
  OwnGpu small({.page_bytes = 16384, .workgroups = 32});
  const std::vector<Tensor> got = compute(small.device());
  const std::vector<Tensor> want = compute("webgpu");
  for (std::size_t i = 0; i < got.size(); ++i)
    EXPECT_TRUE(same_bits(got[i].to("cpu"), want[i].to("cpu"))) << i;
}

TEST(WebGpuLimits, AddsTwentyMillionValues) {  // P-22
  OwnGpu gpu(kDefaultLimits);
  const Tensor x = arange(20'000'000).cast(DType::kInt32);
  EXPECT_TRUE(array_equal((x.to(gpu.device()) + 1).to("cpu"), x + 1));
}

TEST(WebGpuLimits, ReadsATableLargerThanABinding) {  // P-22
  constexpr Index kRows = 151'936;
  OwnGpu gpu(kDefaultLimits);
  const Tensor table = (reshape(remainder(arange(kRows), 1021), {kRows, 1}).cast(DType::kFloat16) +
                        arange(1024).cast(DType::kFloat16));
  const Tensor on_gpu = table.to(gpu.device());
  // On both sides of each boundary between pages.
  const Tensor ids = tensor<Index>({0, 65'535, 65'536, 131'071, 131'072, kRows - 1});
  EXPECT_TRUE(exact(embedding(on_gpu, ids.to(gpu.device())), embedding(table, ids)));
  const Tensor x = ones({1024});
  EXPECT_TRUE(exact(linear(x.to(gpu.device()), on_gpu), linear(x, table)));
}

TEST(WebGpuLimits, WhatCannotBeSplitIsAnError) {  // P-21, P-22
  OwnGpu gpu({.page_bytes = 1024, .bindings = 8});
  const Tensor x = ones({2000}).to(gpu.device());
  EXPECT_ERROR(x + x, DeviceError, "bindings");
  EXPECT_TRUE(exact(x[Slice{0, 2}] + 1, {2, 2}));
  EXPECT_ERROR(webgpu::Dispatch("movement/map.wgsl").layout("y_at", {Index{1} << 32}, {1}),
               DeviceError, "shaders count in 32 bits");
}

TEST(WebGpuErrors, RunningOutOfMemoryLeavesTheDeviceUsable) {
  OwnGpu gpu({.memory_bytes = 10'000'000});
  const auto megabytes = [&](Index count) {
    return ones({count * 250'000}, DType::kFloat32, gpu.device());
  };
  const Tensor kept = megabytes(3);
  EXPECT_ERROR(megabytes(8), MemoryError, "out of device memory");
  for (const Index count : {5, 4, 6, 5}) megabytes(count);  // The pool must give its pages up.
  EXPECT_EQ(sum(kept).item<float>(), 750'000);

  EXPECT_ERROR(zeros({Index{1} << 46}, DType::kFloat32, "webgpu"), MemoryError, "the most is");
  EXPECT_EQ(sum(ones({3}, DType::kFloat32, "webgpu")).item<float>(), 3);
}

TEST(WebGpuErrors, AnInvalidShaderIsAnErrorAndSpoilsNothing) {  // P-22
  const Tensor x = counting({3}).to("webgpu") + 1;
  // It lacks the operands that it names.
  EXPECT_ERROR(webgpu::Dispatch("movement/find_unfit.wgsl").output("y", &array_of(x)).run_each(3),
               DeviceError, "compiling movement/find_unfit.wgsl");
  EXPECT_TRUE(exact(x, {1, 2, 3}));
}

TEST(WebGpuErrors, ALostDeviceRaisesFromThenOn) {
  OwnGpu gpu;
  const Tensor x = ones({3}, DType::kFloat32, gpu.device()) + 1;
  gpu.runtime()->connection.report("Parent device is lost");  // In wgpu-native's words.
  EXPECT_ERROR(x.to("cpu"), DeviceError, "the device is lost");
  EXPECT_ERROR(x + x, DeviceError, "the device is lost");
  EXPECT_ERROR(synchronize(gpu.device()), DeviceError, "the device is lost");
}

TEST(WebGpuErrors, DevicesDoNotMixAndDtypesDoNotFallBack) {
  OwnGpu other;
  const Tensor x = counting({3}).to("webgpu");
  EXPECT_ERROR(x + ones({3}), DeviceError, "got tensors on webgpu and cpu");
  EXPECT_ERROR(x + x.to(other.device()), DeviceError, "move them to one device");
  EXPECT_TRUE(exact(x.to(other.device()), {0, 1, 2}));
  for (const DType dtype : {DType::kFloat64, DType::kComplex64, DType::kComplex128}) {
    EXPECT_ERROR(x.cast(dtype), DeviceError, "webgpu has no " + std::string(name(dtype)));
    EXPECT_ERROR(zeros({2}, dtype, "webgpu"), DeviceError, "webgpu has no");
  }
  EXPECT_ERROR(x.data(), DeviceError, "move it to the cpu");
  EXPECT_ERROR(Device("webgpu:99"), DeviceError, "available: cpu, webgpu");
  EXPECT_EQ(Device(" WebGPU:0"), Device("webgpu"));
  const auto leaves = [](const std::vector<Tensor>& in) { return std::vector{in[0].to("cpu")}; };
  EXPECT_ERROR(compile(leaves, {x}), DeviceError, "a graph runs on one device");
}

TEST(WebGpu, HasAnAdapter) {
  for (const MissingDevice& missing : missing_devices())
    EXPECT_NE(missing.name, "webgpu") << missing.reason;
}

TEST(WebGpuFormats, ScalingKeepsItsStateOnTheDevice) {
  OwnGpu gpu;
  const Tensor x = RandomData().normal({32, 64}).to(gpu.device());
  const Tensor skip = filled({1}, 1).to(gpu.device());
  DelayedScaling scaling("fp8_e4m3", {.history = 4, .device = gpu.device()});
  const Tensor q = scaling.quantize(x, /*columnwise=*/true);
  scaling.update();
  scaling.requantize(q, x, skip);
  for (const Format format : {"fp8_e4m3", "fp8_block2d", "mxfp8"})
    requantize(quantize(x, format), x, {.skip = skip});
  quantize(x, "fp8_e4m3", {.multiplier = 3}).dequantize();
  EXPECT_EQ(gpu.runtime()->commands.counts().bytes_read, 0);

  // These read back only whether they met a value that they cannot hold.
  quantize(x, "nvfp4");
  quantize(x, "int8");
  EXPECT_EQ(gpu.runtime()->commands.counts().bytes_read, 2 * 4);
}

TEST(WebGpuFormats, CodesMaySpanPagesAndGrids) {
  OwnGpu gpu({.page_bytes = 1 << 12, .workgroups = 5});
  const Tensor x = RandomData().normal({37, 128}, DType::kFloat16);
  EXPECT_TRUE(same_storage(quantize(x.to(gpu.device()), "int8").to("cpu"), quantize(x, "int8")));
  const Tensor want = quantize(x, "q8_0");
  const Tensor packed = pack(want.to(gpu.device()));
  EXPECT_TRUE(same_bits(packed.dequantize(), want.dequantize()));
  EXPECT_TRUE(same_storage(packed.to("cpu"), want));
}

TEST(WebGpuRuntime, KeepsItsOrderWhenBatchesAreInFlight) {
  // As on a GPU, where submitting does not wait.
  webgpu::Adapter adapter = OwnGpu::best_adapter();
  adapter.is_software = false;
  OwnGpu gpu({}, adapter);
  const Stream stream(gpu.device());
  Tensor x = zeros({4096}, DType::kFloat32, gpu.device());
  for (int i = 0; i < 2000; ++i) {
    std::optional<StreamScope> scope;
    if (i % 500 < 100) scope.emplace(stream);
    x = x + i % 7;
  }
  const Event end = stream.record();
  end.wait();
  EXPECT_TRUE(end.is_done());
  EXPECT_TRUE(exact(x, filled({4096}, 5995)));
}

}  // namespace
}  // namespace nybble::testing
