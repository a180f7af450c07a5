#pragma once

#include <optional>

#include "backends/cuda/kernels/view.cuh"

// The operands and results of products. A product is a * b^T, so both operands have K last.
namespace nybble::cuda {

struct Matrix {
  __device__ Index offset(Index row, Index column) const {
    return start + row * row_stride + column * column_stride;
  }

  Pointer values;
  Index start;
  Index row_stride;
  Index column_stride;
};

class Matrices {
 public:
  /// None.
  Matrices() = default;
  explicit Matrices(const Array& x)
      : first_{Pointer(x), 0, x.strides[x.ndim() - 2], x.strides.back()},
        starts_(x, 0, x.ndim() - 2) {}

  __device__ Matrix operator[](Index batch) const {
    Matrix matrix = first_;
    matrix.start = starts_[batch];
    return matrix;
  }

 private:
  Matrix first_{};
  Layout starts_;
};

/// Where the sums of a product go, and what is done to them on the way.
struct Result {
  /// `bias` broadcasts to `y`, and has the dtype of the sums.
  Result(const Array& to, std::optional<Array> added)
      : y(to),
        rows(to.shape[to.ndim() - 2]),
        columns(to.shape.back()),
        batches(rows * columns > 0 ? to.size() / (rows * columns) : 0) {
    if (!added) return;
    added->strides = broadcast_strides(added->shape, added->strides, to.shape);
    added->shape = to.shape;
    bias = Matrices(*added);
  }

  struct Writer {
    template <std::floating_point Sum>
    __device__ void put(Index row, Index column, Sum sum) const {
      if (!bias.values.is_null()) sum += bias.values.get<Sum>(bias.offset(row, column));
      y.values.set(y.offset(row, column), sum);
    }

    __device__ void put(Index row, Index column, Index sum) const {
      if (!bias.values.is_null())
        sum += bias.values.get<Index>(bias.offset(row, column)) + std::uint64_t{0};
      y.values.set(y.offset(row, column), sum);
    }

    Matrix y;
    Matrix bias;
  };

  __device__ Writer operator[](Index batch) const { return {y[batch], bias[batch]}; }

  Matrices y;
  Matrices bias;
  Index rows;
  Index columns;
  Index batches;
};

/// Integer sums over a whole row, as floats.
__device__ inline float scaled_sum(std::int32_t sum, float row_scale, float column_scale) {
  return static_cast<float>(sum) * (row_scale * column_scale);
}

}  // namespace nybble::cuda
