// Transfers and casts give the CPU's bytes.

#include <cmath>
#include <cstring>
#include <limits>

#include <gtest/gtest.h>

#include "gpu/gpu_suite.h"
#include "nybble/nybble.h"
#include "support/data.h"
#include "support/errors.h"

namespace nybble::testing {
namespace {

constexpr DType kHeld[] = {DType::kBool,    DType::kUInt8,    DType::kInt8,
                           DType::kInt16,   DType::kInt32,    DType::kInt64,
                           DType::kFloat16, DType::kBFloat16, DType::kFloat32};

std::vector<std::uint8_t> bytes_of(const Tensor& x) {
  const Tensor host = x.to("cpu").copy();
  const auto* first = static_cast<const std::uint8_t*>(host.data());
  return {first, first + host.nbytes()};
}

NYBBLE_GPU_SUITE(GpuTransfer);

TEST_P(GpuTransfer, KeepsTheBytesOfEveryDtypeAndView) {
  for (const DType dtype : kHeld) {
    SCOPED_TRACE(dtype);
    const Tensor host = RandomData().integers({5, 7, 3}, 0, 100).cast(dtype);
    const auto view = [](const Tensor& x) { return flip(transpose(slice(x, 1, 1, 6)), 0); };
    const auto unaligned = [](const Tensor& x) { return slice(flatten(x), 0, 3, 50); };
    const Tensor device = host.to(gpu());
    EXPECT_EQ(device.device(), gpu());
    EXPECT_EQ(bytes_of(device), bytes_of(host));
    EXPECT_EQ(bytes_of(view(device)), bytes_of(view(host)));
    EXPECT_EQ(bytes_of(view(host).to(gpu())), bytes_of(view(host)));
    EXPECT_EQ(bytes_of(unaligned(device)), bytes_of(unaligned(host)));
    EXPECT_EQ(zeros({0, 3}, dtype).to(gpu()).to("cpu").shape(), Shape({0, 3}));
  }
}

TEST_P(GpuTransfer, KeepsEveryFormat) {
  const Tensor x = RandomData().normal({3, 256});
  for (const Format format : formats()) {
    SCOPED_TRACE(format);
    const Tensor q = quantize(x, format);
    const Tensor moved = q.to(gpu());
    EXPECT_EQ(moved.format(), format);
    EXPECT_EQ(moved.nbytes(), q.nbytes());
    EXPECT_EQ(bytes_of(moved.to("cpu").dequantize()), bytes_of(q.dequantize()));
  }
}

NYBBLE_GPU_SUITE(GpuCast);

TEST_P(GpuCast, RoundsIntegersAsTheCpu) {
  std::vector<Index> values = {0, INT64_MIN, INT64_MAX};
  for (int power = 0; power < 63; ++power) {
    // Ties of each float dtype, and their neighbours.
    for (const int digits : {8, 11, 24}) {
      const Index tie = (Index{1} << power) + ((Index{1} << power) >> digits);
      values.insert(values.end(), {tie - 1, tie, tie + 1, -tie, -tie - 1});
    }
  }
  for (const DType from : {DType::kUInt8, DType::kInt16, DType::kInt32, DType::kInt64}) {
    const Tensor x = tensor(values).cast(from);
    for (const DType to : kHeld)
      EXPECT_EQ(bytes_of(x.to(gpu()).cast(to)), bytes_of(x.cast(to))) << from << " to " << to;
  }
}

TEST_P(GpuCast, NarrowsFloatsAsTheCpu) {
  // Every sign, exponent and leading mantissa, at a tie and on either side of it.
  std::vector<float> values;
  for (std::uint32_t high = 0; high < 1U << 20U; ++high) {
    for (const std::uint32_t low : {0U, 1U, 0xFFFU})
      values.push_back(std::bit_cast<float>(high << 12U | low));
  }
  const Tensor x = tensor(values);
  for (const DType to : {DType::kFloat16, DType::kBFloat16, DType::kBool}) {
    // The CPU's vector instructions keep more of a NaN's payload.
    const auto plain_nan = [](const Tensor& y) {
      return where(isnan(y), y.dtype() == DType::kBool, y);
    };
    const Tensor got = x.to(gpu()).cast(to).to("cpu");
    EXPECT_TRUE(array_equal(isnan(got), isnan(x.cast(to)))) << to;
    EXPECT_TRUE(bytes_of(plain_nan(got)) == bytes_of(plain_nan(x.cast(to)))) << to;
  }
}

TEST_P(GpuCast, TruncatesFloatsAndRefusesThoseThatDoNotFit) {
  const Tensor x = tensor(std::vector{-0x1p63F, -3e12F, -2.9F, -0.5F, 0.F, 7.9F, 5e9F, 9e18F});
  EXPECT_EQ(bytes_of(x.to(gpu()).cast(DType::kInt64)), bytes_of(x.cast(DType::kInt64)));
  const auto cast = [](float value, DType dtype) {
    return full({3}, value, DType::kFloat32, gpu()).cast(dtype).to_vector<Index>()[2];
  };
  EXPECT_EQ(cast(255.9F, DType::kUInt8), 255);
  EXPECT_EQ(cast(-128.9F, DType::kInt8), -128);
  EXPECT_EQ(cast(-0x1p31F, DType::kInt32), INT32_MIN);
  EXPECT_THROW(cast(256, DType::kUInt8), ValueError);
  EXPECT_THROW(cast(-1, DType::kUInt8), ValueError);
  EXPECT_THROW(cast(0x1p31F, DType::kInt32), ValueError);
  EXPECT_THROW(cast(std::numeric_limits<float>::quiet_NaN(), DType::kInt64), ValueError);
}

}  // namespace
}  // namespace nybble::testing
