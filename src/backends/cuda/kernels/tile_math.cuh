#pragma once

#include <cmath>

#include "backends/cuda/kernels/operands.cuh"
#include "backends/cuda/kernels/shared_rows.cuh"

// What a warp does with one stage of K. Each kind has
//   Stage, Sum   the part of a row in a stage, and the type of the sums
//   multiply     adds the product of 64 rows of a and 32 of b to the warp's sums
namespace nybble::cuda {

inline constexpr int kWarpRows = 64;
inline constexpr int kWarpColumns = 32;
inline constexpr int kFragmentsDown = kWarpRows / 16;
inline constexpr int kFragmentsAcross = kWarpColumns / 8;

template <class Sum>
using WarpSums = SumFragment<Sum>[kFragmentsDown][kFragmentsAcross];

/// Calls `step(i, j, left, right)` for each fragment of the sums, with the 32 bytes from `first`.
template <class Row, class Step>
__device__ void for_each_fragment(const Row* a, const Row* b, int first, const Step& step) {
  const LeftFragment right[] = {fragment_of(b, first), fragment_of(b + 16, first)};
#pragma unroll
  for (int i = 0; i < kFragmentsDown; ++i) {
    const LeftFragment left = fragment_of(a + 16 * i, first);
#pragma unroll
    for (int j = 0; j < kFragmentsAcross; ++j) step(i, j, left, right_half(right[j / 2], j % 2));
  }
}

/// For Float16, BFloat16 and int8.
template <class Number>
struct DenseMath {
  using Stage = Words<16>;
  using Sum = std::conditional_t<HalfFloat<Number>, float, std::int32_t>;
  static constexpr int kBlocksTogether = 2;

  __device__ static void multiply(const SharedRow<Stage>* a, const SharedRow<Stage>* b,
                                  WarpSums<Sum>& sums) {
#pragma unroll
    for (int first = 0; first < 64; first += 32) {
      for_each_fragment(a, b, first,
                        [&](int i, int j, const LeftFragment& left, const RightFragment& right) {
                          if constexpr (std::is_same_v<Number, Float16>) {
                            mma_float16(left, right, sums[i][j]);
                          } else if constexpr (std::is_same_v<Number, BFloat16>) {
                            mma_bfloat16(left, right, sums[i][j]);
                          } else {
                            mma_int8(left, right, sums[i][j]);
                          }
                        });
    }
  }
};

struct PlaneMath {
  using Stage = PlaneRun;
  using Sum = float;
  static constexpr int kBlocksTogether = 1;

  __device__ static void multiply(const SharedRow<Stage>* a, const SharedRow<Stage>* b,
                                  WarpSums<float>& sums) {
    const Planes<LeftFragment> right[] = {planes_of(b, 0), planes_of(b + 16, 0)};
#pragma unroll
    for (int i = 0; i < kFragmentsDown; ++i) {
      const Planes<LeftFragment> left = planes_of(a + 16 * i, 0);
#pragma unroll
      for (int j = 0; j < kFragmentsAcross; ++j)
        multiply_planes(left, right[j / 2], j % 2, sums[i][j]);
    }
  }
};

/// Integer codes, of which `kStepRuns` runs share a scale.
template <int kStepRuns, bool kOffsets>
struct LevelSteps {
  static constexpr int kRuns = kStepRuns;
  static constexpr bool kHasOffsets = kOffsets;

  __device__ static SumFragment<float> dots(const LeftFragment& a, const RightFragment& b,
                                            int step) {
    // Sums that start from these bits become floats by a subtraction, which is quicker than a cast.
    constexpr std::int32_t kStart = magnitude_bits(kRounder);
    SumFragment<std::int32_t> sums = {kStart, kStart, kStart, kStart};
    if constexpr (kRuns == 2) {
      mma_int8(a, b, sums);
    } else {
      mma_int8_piece({a[2 * step], a[2 * step + 1]}, b[step], sums);
    }
    SumFragment<float> result;
#pragma unroll
    for (int i = 0; i < 4; ++i) result[i] = std::bit_cast<float>(sums[i]) - kRounder;
    return result;
  }
};

template <Element kLeft, Element kRight>
struct Fp8Steps {
  static constexpr int kRuns = 2;
  static constexpr bool kHasOffsets = false;

  __device__ static SumFragment<float> dots(const LeftFragment& a, const RightFragment& b,
                                            int /*step*/) {
    SumFragment<float> sums{};
    mma_fp8<kLeft, kRight>(a, b, sums);
    return sums;
  }
};

/// Each step is summed by itself, and then scaled.
template <class Steps>
struct ScaledMath {
  using Stage = CodeStage;
  using Sum = float;
  static constexpr int kBlocksTogether = 1;

  __device__ static void add(const CodeStage& x, const CodeStage& w, int run, float dot,
                             float& sum) {
    sum = std::fma(dot * w.scales[run], x.scales[run], sum);
    if constexpr (Steps::kHasOffsets) {
      sum = std::fma(w.offsets[run],
                     Steps::kRuns == 2 ? x.offsets[run] + x.offsets[run + 1] : x.offsets[run], sum);
    }
  }

  __device__ static void multiply(const SharedRow<Stage>* a, const SharedRow<Stage>* b,
                                  WarpSums<float>& sums) {
    const int lane = lane_index();
#pragma unroll 1
    for (int pair = 0; pair < CodeStage::kRuns; pair += 2) {
      for_each_fragment(a, b, pair * kRun,
                        [&](int i, int j, const LeftFragment& left, const RightFragment& right) {
#pragma unroll
                          for (int step = 0; step < 2 / Steps::kRuns; ++step) {
                            const SumFragment<float> dots = Steps::dots(left, right, step);
#pragma unroll
                            for (int e = 0; e < 4; ++e) {
                              add(a[16 * i + sum_row(lane, e)].content,
                                  b[8 * j + sum_column(lane, e)].content, pair + step, dots[e],
                                  sums[i][j][e]);
                            }
                          }
                        });
    }
  }
};

}  // namespace nybble::cuda
