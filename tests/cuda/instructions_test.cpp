// The first check on a real GPU. If it fails, the emulator's models are wrong, and so are the
// kernels.

#include <cstring>

#include <gtest/gtest.h>

#include "backends/cuda/gpu.h"
#include "backends/cuda/kernels/run.h"
#include "cuda/probe.h"
#include "nybble/nybble.h"
#include "support/data.h"

namespace nybble::cuda {
namespace {

using Lanes = std::array<model::Lane<float>, kWarp>;

template <class Type>
std::vector<std::uint8_t> encoded(const Tensor& x) {
  const auto bytes_of = [](const Tensor& values) {
    const auto* first = static_cast<const std::uint8_t*>(values.data());
    return std::vector(first, first + values.nbytes());
  };
  if constexpr (std::is_same_v<Type, model::Half>) {
    return bytes_of(x.cast(DType::kFloat16));
  } else if constexpr (std::is_same_v<Type, model::BrainHalf>) {
    return bytes_of(x.cast(DType::kBFloat16));
  } else {
    return []<Element kElement>(const Tensor& values, model::Byte<kElement> /*type*/) {
      return encode_elements(values, kElement).to_vector<std::uint8_t>();
    }(x, Type{});
  }
}

// Every type holds these small integers, and their sums are exact.
template <class Left, class Right, int kPieces = 2>
void expect_the_model(Instruction instruction) {
  constexpr int kStart = 5;
  constexpr Index kLength = 8 * Left::kPerWord;
  testing::RandomData random;
  const Tensor a = random.integers({16, kLength}, -8, 8).cast(DType::kFloat32);
  const Tensor b = random.integers({16, kLength}, -8, 8).cast(DType::kFloat32);
  const Tensor operands = concatenate({tensor(encoded<Left>(a)), tensor(encoded<Right>(b))});
  const Tensor written = zeros({sizeof(Lanes)}, DType::kUInt8, "cuda");
  probe(instruction, operands.to("cuda"), kStart, written);
  Lanes got;
  std::memcpy(got.data(), written.to("cpu").data(), sizeof got);

  Lanes modelled = got;
  for (auto& lane : modelled) lane.sums.fill(kStart);
  model::multiply<Left, Right, kPieces>([&](int i) -> auto& { return modelled[i]; });
  const Index depth = kLength * kPieces / 2;
  const Tensor product =
      linear(slice(a, 1, 0, depth), slice(slice(b, 0, 8, 16), 1, 0, depth)) + kStart;
  const auto want = product.to_vector<float>();
  const auto words = operands.as_span<std::uint8_t>();
  for (int lane = 0; lane < kWarp; ++lane) {
    SCOPED_TRACE(lane);
    const auto piece_named_by = [&](int i) {
      return reinterpret_cast<const std::uint32_t*>(&words[i % 16 * 32 + i / 16 * 16]);
    };
    EXPECT_EQ(got[lane].a, model::load_matrices(lane, piece_named_by));
    EXPECT_EQ(got[lane].sums, modelled[lane].sums);
    for (int i = 0; i < 4; ++i)
      EXPECT_EQ(got[lane].sums[i], want[sum_row(lane, i) * 8 + sum_column(lane, i)]);
  }
}

using Int8 = model::Byte<Element::kInt8>;
using E4M3 = model::Byte<Element::kE4M3>;
using E5M2 = model::Byte<Element::kE5M2>;

TEST(CudaInstructions, Float16) {
  expect_the_model<model::Half, model::Half>(Instruction::kFloat16);
}

TEST(CudaInstructions, BFloat16) {
  expect_the_model<model::BrainHalf, model::BrainHalf>(Instruction::kBFloat16);
}

TEST(CudaInstructions, Int8) {
  expect_the_model<Int8, Int8>(Instruction::kInt8);
  expect_the_model<Int8, Int8, 1>(Instruction::kInt8Piece);
}

TEST(CudaInstructions, Fp8) {
  const Gpu::Use use(static_cast<Gpu&>(Device("cuda").backend()));
  if (!has_fp8_instructions()) GTEST_SKIP() << "This GPU has none.";
  expect_the_model<E4M3, E4M3>(Instruction::kE4M3ByE4M3);
  expect_the_model<E4M3, E5M2>(Instruction::kE4M3ByE5M2);
  expect_the_model<E5M2, E4M3>(Instruction::kE5M2ByE4M3);
  expect_the_model<E5M2, E5M2>(Instruction::kE5M2ByE5M2);
}

}  // namespace
}  // namespace nybble::cuda
