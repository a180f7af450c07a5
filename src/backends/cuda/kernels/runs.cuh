#pragma once

#include <array>

#include "backends/cuda/kernels/view.cuh"
#include "formats/elements.h"

// Whatever reads or writes codes gives a thread a run: 16 neighbouring values of a row.
namespace nybble::cuda {

inline constexpr int kRun = 16;

/// Zeros stand past the end of a row.
using Run = std::array<float, kRun>;

/// A run as bytes: value = scale * code + offset. The codes are signed integers, or FP8.
struct CodeRun {
  Words<4> codes;
  float scale;
  float offset;
};

__device__ inline int byte_at(const Words<4>& words, int i) {
  return words[i / 4] >> i % 4 * 8 & 0xFF;
}

/// The largest magnitude, as bits, which order with NaN on top.
__device__ inline std::int32_t peak_bits(const Run& values) {
  std::int32_t peak = 0;
#pragma unroll
  for (const float value : values) peak = at_least(peak, magnitude_bits(value));
  return peak;
}

template <class Half>
__device__ Run widened_run(const Words<kRun / 2>& words) {
  Run values;
#pragma unroll
  for (int i = 0; i < kRun; ++i) {
    const auto half = std::bit_cast<Half>(static_cast<std::uint16_t>(words[i / 2] >> i % 2 * 16));
    if constexpr (std::is_same_v<Half, Float16>) {
      values[i] = widen(half);
    } else {
      values[i] = static_cast<float>(half);
    }
  }
  return values;
}

struct RunPlace {
  __device__ Index column() const { return run * kRun; }

  Index row;
  Index run;
};

/// Shares out the runs of a plain float array, with all axes but the last as rows. Teams of
/// neighbouring lanes get neighbouring runs of a row.
class PlainRuns {
 public:
  /// `team` is a power of two, up to a warp. Rows are padded to a multiple of that many runs.
  PlainRuns(const Array& x, int team)
      : values_(x),
        row_starts_(x, 0, at_least(x.ndim() - 1, 0)),
        rows_(row_count(x.shape)),
        columns_(row_length(x.shape)),
        stride_(x.ndim() > 0 ? x.strides.back() : 1),
        runs_(round_up(ceil_div(columns_, kRun), team)),
        // In a transposed array it is the rows that lie side by side, so a warp spreads over them.
        width_(stride_ != 1 && x.ndim() > 1 ? at_least(team, 2) : at_least(runs_, 1)) {}

  /// Whole warps, some of whose lanes have no run.
  Index threads() const { return round_up(rows_ * round_up(runs_, width_), kWarp); }
  __host__ __device__ Index rows() const { return rows_; }
  __host__ __device__ Index runs() const { return runs_; }
  /// A place without values.
  __device__ RunPlace nowhere() const { return {0, runs_}; }

  __device__ RunPlace place(Index thread) const {
    const Index strip = thread / width_;
    const Index run = thread - strip * width_;
    return strip < rows_ ? RunPlace{strip, run}
                         : RunPlace{strip % rows_, strip / rows_ * width_ + run};
  }
  /// How many of its values exist.
  __device__ int count(RunPlace at) const {
    return static_cast<int>(at_least(at_most(columns_ - at.column(), kRun), 0));
  }

  __device__ Run read(RunPlace at) const {
    const Index first = row_starts_[at.row] + at.column() * stride_;
    const int present = count(at);
    const DType dtype = values_.dtype();
    if (stride_ == 1 && present == kRun) {
      const void* floats = values_.as<float>() + first;
      const void* halves = values_.as<Float16>() + first;
      if (dtype == DType::kFloat32 && is_aligned_for<Run>(floats)) return load_aligned<Run>(floats);
      if (is_half(dtype) && is_aligned_for<Run>(halves)) {
        const auto words = load_aligned<Words<kRun / 2>>(halves);
        return dtype == DType::kFloat16 ? widened_run<Float16>(words)
                                        : widened_run<BFloat16>(words);
      }
    }
    Run values;
#pragma unroll
    for (int i = 0; i < kRun; ++i)
      values[i] = i < present ? values_.get<float>(first + i * stride_) : 0;
    return values;
  }

 private:
  Pointer values_;
  Layout row_starts_;
  Index rows_;
  Index columns_;
  Index stride_;
  Index runs_;
  Index width_;
};

/// The largest magnitude of each block of plain `x`, as float32 in row-major order.
Array block_peaks(const Array& x, BlockShape block);

}  // namespace nybble::cuda
