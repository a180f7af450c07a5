#pragma once

#include <bit>

#include "backends/cuda/kernels/runs.cuh"
#include "formats/scale_rules.h"

namespace nybble::cuda {

/// Numbers the blocks of a matrix in row-major order.
class BlockGrid {
 public:
  BlockGrid(BlockShape block, Index columns)
      : height_(block.rows != 0 ? block.rows : kEndless),
        width_(block.columns != 0 ? block.columns : kEndless),
        across_(at_least(ceil_div(columns, width_), 1)),
        width_bits_(std::has_single_bit(static_cast<std::uint64_t>(width_))
                        ? std::countr_zero(static_cast<std::uint64_t>(width_))
                        : -1) {}

  Index count(Index rows) const { return ceil_div(rows, height_) * across_; }
  /// Whether the values of a run lie in one block.
  __host__ __device__ bool keeps_runs_whole() const { return width_ % kRun == 0; }

  __device__ Index first_of_row(Index row) const {
    return (height_ == 1 ? row : row / height_) * across_;
  }
  __device__ Index along_row(Index column) const {
    return width_bits_ >= 0 ? column >> width_bits_ : column / width_;
  }
  __device__ Index at(Index row, Index column) const {
    return first_of_row(row) + along_row(column);
  }

 private:
  static constexpr Index kEndless = Index{1} << 62;

  Index height_;
  Index width_;
  Index across_;
  int width_bits_;
};

/// That of an encoding's stored scales, which NVFP4 repeats for each row of a block.
inline BlockGrid scale_grid(const Array& x) {
  BlockShape block = x.encoding()->block;
  if (x.encoding()->family() == Family::kNvfp4) block.rows = 1;
  return {block, row_length(x.shape)};
}

/// What turns the elements of a quantized array into its values.
class Scales {
 public:
  explicit Scales(const Array& x)
      : grid(scale_grid(x)),
        stored_(device_data<std::uint8_t>(*x.quantized->scales)),
        zero_points_(device_data<float>(address_of(x.quantized->zero_points))),
        tensor_scale_(device_data<float>(address_of(x.quantized->tensor_scale))),
        family_(x.encoding()->family()),
        tensor_scale_kind_(x.encoding()->tensor_scale) {}

  __device__ float scale(Index block) const {
    const float own = family_ == Family::kMx      ? decode_element<Element::kE8M0>(stored_[block])
                      : family_ == Family::kNvfp4 ? decode_element<Element::kE4M3>(stored_[block])
                                                  : reinterpret_cast<const float*>(stored_)[block];
    return tensor_scale_ != nullptr ? under_tensor_scale(own, tensor_scale_kind_, *tensor_scale_)
                                    : own;
  }
  __device__ float zero_point(Index block) const {
    return zero_points_ != nullptr ? zero_points_[block] : 0;
  }

  BlockGrid grid;

 private:
  const std::uint8_t* stored_;
  const float* zero_points_;
  const float* tensor_scale_;
  Family family_;
  TensorScale tensor_scale_kind_;
};

}  // namespace nybble::cuda
