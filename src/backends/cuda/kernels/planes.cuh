#pragma once

#include <cmath>

#include "backends/cuda/kernels/runs.cuh"

// float32 products on tensor cores, to float32's accuracy.
//
// A float is the exact sum of three bfloat16 planes. Of the nine products of two floats' planes,
// the three smallest are below float32's rounding and are left out.
namespace nybble::cuda {

inline constexpr int kPlanes = 3;

template <class T>
using Planes = std::array<T, kPlanes>;

/// The planes of a run, 32 bytes each.
using PlaneRun = Planes<Words<kRun / 2>>;

__device__ inline Planes<BFloat16> split(float value) {
  // The last plane meets only the other operand's first, and so no zero that would make it NaN.
  if (!std::isfinite(value))
    return {BFloat16(std::copysign(1.F, value)), BFloat16(0), BFloat16(value)};
  constexpr float kLargest = 0x1.FEp127F;
  const BFloat16 first(at_least(at_most(value, kLargest), -kLargest));
  const float rest = value - static_cast<float>(first);
  const BFloat16 second(rest);
  return {first, second, BFloat16(rest - static_cast<float>(second))};
}

/// Two neighbours along K, as one word of each plane.
__device__ inline Planes<std::uint32_t> split(float low, float high) {
  const Planes<BFloat16> a = split(low);
  const Planes<BFloat16> b = split(high);
  Planes<std::uint32_t> words;
#pragma unroll
  for (int i = 0; i < kPlanes; ++i) words[i] = a[i].bits | std::uint32_t{b[i].bits} << 16;
  return words;
}

/// Adds the product of one run of K to `sums`. `b` holds 16 columns, of which `half` picks 8.
__device__ inline void multiply_planes(const Planes<LeftFragment>& a, const Planes<LeftFragment>& b,
                                       int half, SumFragment<float>& sums) {
  // A tensor core truncates its sums. So it starts from zero and from the smallest terms, and the
  // long sum is rounded outside it.
  SumFragment<float> part{};
#pragma unroll
  for (int order = kPlanes - 1; order >= 0; --order) {
#pragma unroll
    for (int i = 0; i <= order; ++i) mma_bfloat16(a[i], right_half(b[order - i], half), part);
  }
#pragma unroll
  for (int i = 0; i < 4; ++i) sums[i] += part[i];
}

}  // namespace nybble::cuda
