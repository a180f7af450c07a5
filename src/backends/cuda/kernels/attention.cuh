#pragma once

#include <cmath>

#include "backends/cuda/kernels/heads.cuh"

namespace nybble::cuda {

/// The queries of one batch entry and key head are its rows, with the heads of a position together.
struct Query {
  Index batch;
  Index key_head;
  Index head;
  Index index;  ///< Among the R.
};

struct KeyRange {
  Index first;
  Index end;
};

/// A softmax's denominator is `total` times exp(`peak`).
struct Normalizer {
  /// What exponents are taken from. It is finite, so that a hidden key weighs 0.
  __device__ float base() const { return peak == -INFINITY ? 0 : peak; }

  /// Returns what the sums so far must be multiplied by.
  __device__ float raise_to(float score) {
    const float before = peak;
    peak = Larger{}(peak, score);
    const float factor = std::exp(before - base());
    total *= factor;
    return factor;
  }

  __device__ float divide(float sum) const { return total == 0 ? 0 : sum / total; }

  float peak = -INFINITY;
  float total = 0;
};

struct AttentionProblem {
  __host__ __device__ Index group() const { return heads / key_heads; }
  __host__ __device__ Index rows() const { return queries * group(); }

  /// `pair` counts through batch entries and key heads.
  __device__ Query query(Index pair, Index row) const {
    return {pair / key_heads, pair % key_heads, pair % key_heads * group() + row % group(),
            row / group()};
  }
  __device__ Index place(const Query& at) const {
    return (at.batch * queries + at.index) * heads + at.head;
  }

  /// The keys that `causal` and the window leave it.
  __device__ KeyRange reach(const Query& at) const {
    const Index position = at.index + length - queries;
    return {at_least(position - window + 1, 0), at_most(position + (causal ? 1 : window), length)};
  }

  /// Whether it sees a key in its reach. If so, the mask's term is added to `score`.
  __device__ bool sees(const Query& at, Index key, float& score) const {
    if (mask.is_null()) return true;
    const Index offset = at.batch * mask_strides[0] + at.head * mask_strides[1] +
                         at.index * mask_strides[2] + key * mask_strides[3];
    if (mask.dtype() == DType::kBool) return mask.as<std::uint8_t>()[offset] != 0;
    const auto term = mask.get<float>(offset);
    score += term;
    return !(term <= primitive::kHidingMask);
  }

  __device__ void write_normalizer(const Query& at, const Normalizer& normalizer) const {
    if (logsumexp == nullptr) return;
    const Index row = (at.batch * heads + at.head) * queries + at.index;
    logsumexp[row] = normalizer.base() + std::log(normalizer.total);
    normalizers[2 * row] = normalizer.peak;
    normalizers[2 * row + 1] = normalizer.total;
  }

  const float* q;
  Heads keys;
  Heads values;
  Pointer mask;
  std::array<Index, 4> mask_strides;
  float* y;
  float* logsumexp;  ///< Null over a cache, as the normalizers are.
  float* normalizers;

  Index batches;
  Index queries;
  Index heads;
  Index key_heads;
  Index length;
  Index key_size;
  Index value_size;
  Index window;
  float scale;
  bool causal;
};

inline constexpr Index kLargestTiledHead = 128;

/// On tensor cores, for many rows and heads up to kLargestTiledHead.
void attend_in_tiles(const AttentionProblem& problem);

/// For few rows, or heads of any size. Its scratch goes on the device of `beside`.
void attend_by_rows(const AttentionProblem& problem, const Array& beside);

}  // namespace nybble::cuda
