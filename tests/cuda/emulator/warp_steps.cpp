// The instructions that a whole warp runs.

#include "cuda/mma_model.h"
#include "hardware.cuh"

namespace nybble::cuda {
namespace {

using Lanes = std::span<void* const, kWarp>;

template <class Left, class Right, int kPieces = 2, class Sum>
void mma(const LeftFragment& a, const RightFragment& b, SumFragment<Sum>& sums) {
  using Lane = model::Lane<Sum>;
  const auto step = [](Lanes lanes) {
    model::multiply<Left, Right, kPieces>(
        [&](int i) -> Lane& { return *static_cast<Lane*>(lanes[i]); });
  };
  Lane own{a, b, sums};
  emulator::meet_warp(step, &own);
  sums = own.sums;
}

using Int8 = model::Byte<Element::kInt8>;

}  // namespace

std::uint32_t word_of_lane(std::uint32_t word, int lane) {
  struct Lane {
    std::uint32_t given;
    int source;
    std::uint32_t taken;
  } own{word, lane};
  const auto step = [](Lanes lanes) {
    for (void* each : lanes) {
      auto& taker = *static_cast<Lane*>(each);
      taker.taken = static_cast<Lane*>(lanes[taker.source])->given;
    }
  };
  emulator::meet_warp(step, &own);
  return own.taken;
}

LeftFragment load_fragment(const void* piece) {
  if (reinterpret_cast<std::uintptr_t>(piece) % 16 != 0)
    emulator::fault("a fragment's row is not aligned");
  struct Lane {
    const std::uint32_t* row;
    LeftFragment loaded;
  } own{static_cast<const std::uint32_t*>(piece)};
  const auto step = [](Lanes lanes) {
    for (int lane = 0; lane < kWarp; ++lane) {
      static_cast<Lane*>(lanes[lane])->loaded =
          model::load_matrices(lane, [&](int i) { return static_cast<Lane*>(lanes[i])->row; });
    }
  };
  emulator::meet_warp(step, &own);
  return own.loaded;
}

void mma_float16(const LeftFragment& a, const RightFragment& b, SumFragment<float>& sums) {
  mma<model::Half, model::Half>(a, b, sums);
}

void mma_bfloat16(const LeftFragment& a, const RightFragment& b, SumFragment<float>& sums) {
  mma<model::BrainHalf, model::BrainHalf>(a, b, sums);
}

void mma_int8(const LeftFragment& a, const RightFragment& b, SumFragment<std::int32_t>& sums) {
  mma<Int8, Int8>(a, b, sums);
}

void mma_int8_piece(const Words<2>& a, std::uint32_t b, SumFragment<std::int32_t>& sums) {
  mma<Int8, Int8, 1>({a[0], a[1]}, {b}, sums);
}

template <Element kLeft, Element kRight>
void mma_fp8(const LeftFragment& a, const RightFragment& b, SumFragment<float>& sums) {
  mma<model::Byte<kLeft>, model::Byte<kRight>>(a, b, sums);
}

using enum Element;
template void mma_fp8<kE4M3, kE4M3>(const LeftFragment&, const RightFragment&, SumFragment<float>&);
template void mma_fp8<kE4M3, kE5M2>(const LeftFragment&, const RightFragment&, SumFragment<float>&);
template void mma_fp8<kE5M2, kE4M3>(const LeftFragment&, const RightFragment&, SumFragment<float>&);
template void mma_fp8<kE5M2, kE5M2>(const LeftFragment&, const RightFragment&, SumFragment<float>&);

}  // namespace nybble::cuda
