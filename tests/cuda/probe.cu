#include "cuda/probe.h"

#include "backends/cuda/gpu.h"
#include "backends/cuda/kernels/shared_rows.cuh"
#include "tensor/tensor_impl.h"

namespace nybble::cuda {
namespace {

struct Probe {
  static constexpr int kThreads = kWarp;
  static constexpr int kBlocksTogether = 1;
  struct Shared {
    SharedRow<Words<8>> rows[kWarp];
  };

  __device__ void multiply(const LeftFragment& a, const RightFragment& b,
                           SumFragment<float>& sums) const {
    constexpr Element kE4M3 = Element::kE4M3;
    constexpr Element kE5M2 = Element::kE5M2;
    if (instruction == Instruction::kFloat16) mma_float16(a, b, sums);
    if (instruction == Instruction::kBFloat16) mma_bfloat16(a, b, sums);
    if (instruction == Instruction::kE4M3ByE4M3) mma_fp8<kE4M3, kE4M3>(a, b, sums);
    if (instruction == Instruction::kE4M3ByE5M2) mma_fp8<kE4M3, kE5M2>(a, b, sums);
    if (instruction == Instruction::kE5M2ByE4M3) mma_fp8<kE5M2, kE4M3>(a, b, sums);
    if (instruction == Instruction::kE5M2ByE5M2) mma_fp8<kE5M2, kE5M2>(a, b, sums);
    if (instruction != Instruction::kInt8 && instruction != Instruction::kInt8Piece) return;
    SumFragment<std::int32_t> whole = {start, start, start, start};
    instruction == Instruction::kInt8 ? mma_int8(a, b, whole)
                                      : mma_int8_piece({a[0], a[1]}, b[0], whole);
    for (int i = 0; i < 4; ++i) sums[i] = static_cast<float>(whole[i]);
  }

  __device__ void operator()(Shared& shared) const {
    const int lane = lane_index();
    for (int word = 0; word < 8; word += 4)
      start_copy(&shared.rows[lane].content[word], operands + 8 * lane + word, 16);
    end_copy_group();
    await_copies<0>();
    sync_block();
    const auto first = static_cast<float>(start);
    model::Lane<float> own{fragment_of(shared.rows, 0),
                           right_half(fragment_of(shared.rows + 16, 0), 1),
                           {first, first, first, first}};
    multiply(own.a, own.b, own.sums);
    lanes[lane] = own;
  }

  Instruction instruction;
  const std::uint32_t* operands;
  int start;
  model::Lane<float>* lanes;
};

}  // namespace

void probe(Instruction instruction, const Tensor& operands, int start, const Tensor& lanes) {
  const Gpu::Use use(static_cast<Gpu&>(operands.device().backend()));
  launch(1, Probe{instruction, device_data<std::uint32_t>(array_of(operands)), start,
                  device_data<model::Lane<float>>(array_of(lanes))});
}

}  // namespace nybble::cuda
