#pragma once

#include <bit>
#include <cmath>
#include <span>

#include "backends/cuda/kernels/fragments.h"
#include "core/half.h"
#include "formats/elements.h"

// The tensor cores' instructions in plain C++. The emulator runs these, and a GPU is checked
// against them. The positions are those of the PTX manual's tables, written out apart from
// fragments.h.
namespace nybble::cuda::model {

template <class Sum>
struct Lane {
  LeftFragment a;
  RightFragment b;
  SumFragment<Sum> sums;
};

// The types of the operands: how many values a register holds, and the value of some bits.
struct Half {
  static constexpr int kPerWord = 2;
  static float value(std::uint32_t bits) {
    return static_cast<float>(std::bit_cast<Float16>(static_cast<std::uint16_t>(bits)));
  }
};

struct BrainHalf {
  static constexpr int kPerWord = 2;
  static float value(std::uint32_t bits) { return std::bit_cast<float>(bits << 16); }
};

template <Element kElement>
struct Byte {
  static constexpr int kPerWord = 4;
  static float value(std::uint32_t bits) {
    return decode_element<kElement>(static_cast<int>(bits & 0xFF));
  }
};

/// Tensor cores do not round their sums to nearest.
inline float toward_zero(double sum) {
  const auto nearest = static_cast<float>(sum);
  const bool overshoots = std::abs(nearest) > std::abs(sum) && std::isfinite(nearest);
  return std::bit_cast<float>(std::bit_cast<std::int32_t>(nearest) - (overshoots ? 1 : 0));
}

/// sums += a * b over `kPieces` pieces of 16 bytes. `lane_at(i)` gives a Lane.
template <class Left, class Right, int kPieces = 2, class LaneAt>
void multiply(const LaneAt& lane_at) {
  constexpr int kPerWord = Left::kPerWord;
  constexpr int kDepth = kPieces * 4 * kPerWord;
  double a[16][kDepth];
  double b[kDepth][8];
  for (int lane = 0; lane < kWarp; ++lane) {
    const int group = lane >> 2;
    const int member = lane % 4;
    for (int piece = 0; piece < kPieces; ++piece) {
      for (int i = 0; i < kPerWord; ++i) {
        const int k = (piece * 4 + member) * kPerWord + i;
        const int shift = i * 32 / kPerWord;
        a[group][k] = Left::value(lane_at(lane).a[2 * piece] >> shift);
        a[group + 8][k] = Left::value(lane_at(lane).a[2 * piece + 1] >> shift);
        b[k][group] = Right::value(lane_at(lane).b[piece] >> shift);
      }
    }
  }
  for (int row = 0; row < 16; ++row) {
    double products[8] = {};
    for (int k = 0; k < kDepth; ++k) {
      for (int column = 0; column < 8; ++column) products[column] += a[row][k] * b[k][column];
    }
    for (int column = 0; column < 8; ++column) {
      auto& sum = lane_at(row % 8 * 4 + column / 2).sums[row / 8 * 2 + column % 2];
      if constexpr (std::is_same_v<decltype(sum), float&>) {
        sum = toward_zero(sum + products[column]);
      } else {
        sum = static_cast<std::int32_t>(sum + static_cast<std::int64_t>(products[column]));
      }
    }
  }
}

/// ldmatrix: register i of a lane comes from the eight rows that lanes 8 i to 8 i + 7 name.
template <class RowAt>
LeftFragment load_matrices(int lane, const RowAt& row_named_by) {
  LeftFragment fragment;
  for (int i = 0; i < 4; ++i) fragment[i] = row_named_by(8 * i + lane / 4)[lane % 4];
  return fragment;
}

}  // namespace nybble::cuda::model
