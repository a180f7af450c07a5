// What is particular to the device's encoders and decoders, against the CPU's bits.

#include <cmath>

#include <gtest/gtest.h>

#include "formats/storage.h"
#include "gpu/gpu_suite.h"
#include "nybble/nybble.h"
#include "support/data.h"

namespace nybble::testing {
namespace {

void expect_the_cpus_bits(const Tensor& x, Format format, const QuantizeOptions& options = {}) {
  SCOPED_TRACE(::testing::Message() << format << " " << x.shape());
  const Tensor want = quantize(x, format, options);
  const Tensor got = quantize(x.to(gpu()), format, options);
  EXPECT_TRUE(same_storage(got.to("cpu"), want));
  EXPECT_TRUE(same_bits(got.dequantize(), want.dequantize()));
}

// Each row has a magnitude of its own, and no scale or value is subnormal.
Tensor rows_of_all_magnitudes(const Shape& shape, double octaves) {
  RandomData random;
  return random.normal(shape) * power(2.0, random.uniform({shape[0], 1}, -octaves, octaves));
}

NYBBLE_GPU_SUITE(GpuFormats);

TEST_P(GpuFormats, ScalesAndCodesAreTheCpusAtAnyMagnitude) {
  const Tensor x = rows_of_all_magnitudes({600, 128}, 90);
  expect_the_cpus_bits(x, "fp8_block", {.pow2 = false});
  expect_the_cpus_bits(x, "fp8_block", {.eps = 1e-3F});
  expect_the_cpus_bits(x, "int8_g64");
  for (const ScaleRule rule : {ScaleRule::kFloor, ScaleRule::kUp}) {
    expect_the_cpus_bits(x, "mxfp8", {.rule = rule});
    expect_the_cpus_bits(x, "mxfp6_e2m3", {.rule = rule});
  }
  // Wide enough for subnormal E4M3 scales, and for zero.
  for (const double factor : {1e-20, 0.7, 3e19})
    expect_the_cpus_bits(rows_of_all_magnitudes({100, 128}, 11) * factor, "nvfp4");
}

TEST_P(GpuFormats, RowsMayStartAndEndAnywhereInAWord) {
  for (const Index columns : {1, 6, 19, 37}) {
    const Tensor x = rows_of_all_magnitudes({19, columns}, 3);
    for (const Format format : {"int8", "int4", "mxfp6_e3m2", "nvfp4_2d"})
      expect_the_cpus_bits(x, format);
    expect_the_cpus_bits(x, "nvfp4", {.stochastic = true, .seed = 0x1234'5678'9ABC'DEF0});
  }
}

//
TEST_P(GpuFormats, BothCopiesAreTheCpus) {
  for (const Shape& shape : {Shape{1, 1}, Shape{70, 133}, Shape{129, 64}}) {
    const Tensor x = rows_of_all_magnitudes(shape, 3);
    for (const Format format : {"fp8_e4m3", "fp8_block", "fp8_block2d", "mxfp8", "nvfp4", "int4"})
      expect_the_cpus_bits(x, format, {.columnwise = true});
    expect_the_cpus_bits(x, "fp8_e5m2", {.multiplier = 3.5F, .columnwise = true});
    expect_the_cpus_bits(x, "nvfp4", {.stochastic = true, .seed = 7, .columnwise = true});
    expect_the_cpus_bits(stack({x, -x}), "mxfp4", {.columnwise = true});
    expect_the_cpus_bits(x, "int8_g256", {.columnwise = true});
  }
}

TEST_P(GpuFormats, ALargeBlockIsSearchedInPieces) {
  const Tensor x = rows_of_all_magnitudes({5, 16385}, 3);
  for (const BlockShape block : {BlockShape(1, 0), BlockShape(3, 9000), BlockShape(1 << 30, 1)})
    expect_the_cpus_bits(with_element(x, 16384, 100), "int8", {.block = block});

  // One workgroup would take more loop iterations over this than lavapipe allows.
  const Tensor vast = zeros({257 << 16}, DType::kBFloat16, gpu());
  assign(vast[-1], -7);
  EXPECT_TRUE(exact(*quantize(vast, "fp8_e4m3").scales(), {7.0 / 448}));
}

TEST_P(GpuFormats, AnyBytesDecodeAsOnTheCpuUnderEachTensorScale) {
  RandomData random;
  const Tensor codes = random.integers({40, 24}, 0, 255, DType::kUInt8);
  const Tensor scales = random.integers({40, 3}, 0, 255, DType::kUInt8);
  for (const auto form : {&FromCodesOptions::tensor_scale, &FromCodesOptions::tensor_divisor,
                          &FromCodesOptions::amax}) {
    FromCodesOptions options{.scales = scales};
    options.*form = filled({1}, 0.37);
    const Tensor want = from_codes("nvfp4", {40, 47}, codes, options);
    const Tensor got = pack(want.to(gpu()));
    EXPECT_TRUE(same_bits(got.dequantize(), want.dequantize()));

    const Tensor x = random.normal(want.shape());
    const Tensor target = want.to(gpu());
    requantize(target, x.to(gpu()));
    requantize(want, x);
    EXPECT_TRUE(same_storage(target.to("cpu"), want));
  }
}

TEST_P(GpuFormats, ZeroPointsAreSubtractedAndClearedByAWrite) {
  RandomData random;
  const Tensor want = from_codes("int4", {5, 40}, random.integers({5, 20}, 0, 255, DType::kUInt8),
                                 {.scales = random.normal({3, 3}),
                                  .block = BlockShape(2, 16),
                                  .zero_points = random.normal({3, 3})});
  const Tensor got = want.to(gpu());
  EXPECT_TRUE(same_bits(got.dequantize(), want.dequantize()));
  requantize(got, got.dequantize());
  requantize(want, want.dequantize());
  EXPECT_TRUE(same_storage(got.to("cpu"), want));
}

//
TEST_P(GpuFormats, ABadMultiplierOnTheDeviceGivesNan) {
  const Tensor x = filled({4}, 1).to(gpu());
  const Tensor q = quantize(x, "fp8_e4m3");
  for (const double multiplier : {0.0, -1.0, 1e-39, HUGE_VAL, std::nan("")}) {
    requantize(q, x, {.multiplier = filled({1}, multiplier).to(gpu())});
    EXPECT_TRUE(same_bits(q, filled({4}, NAN))) << multiplier;
  }
}

// P-22, P-23
TEST_P(GpuFormats, RowsOfIntegersAreGatheredExactly) {
  const Tensor ids = tensor<Index>({2, 0});
  const Tensor table = RandomData().integers({3, 5}, 0, Index{1} << 60);
  EXPECT_TRUE(same_bits(embedding(table.to(gpu()), ids.to(gpu())), embedding(table, ids)));
  const Tensor q = quantize(counting({3, 5}), "int8");
  EXPECT_TRUE(same_bits(embedding(q.to(gpu()), ids.to(gpu()), DType::kInt32),
                        embedding(q, ids, DType::kInt32)));
}

}  // namespace
}  // namespace nybble::testing
