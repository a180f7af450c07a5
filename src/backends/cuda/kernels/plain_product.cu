#include <cmath>

#include "backends/cuda/kernels/products.cuh"

namespace nybble::cuda {
namespace {

template <class T>
__device__ T multiply_add(T a, T b, T sum) {
  if constexpr (std::floating_point<T>) {
    return std::fma(a, b, sum);
  } else {
    return static_cast<T>(static_cast<std::uint64_t>(a) * b + sum);
  }
}

// A block makes a square of the result, and each thread 4 by 4 of that.
template <class T>
struct PlainProduct {
  static constexpr int kThreads = 256;
  static constexpr int kBlocksTogether = 2;
  static constexpr int kSide = 64;
  static constexpr int kDepth = 16;
  static constexpr int kOwn = 4;
  static constexpr int kSpread = kSide / kOwn;
  using Slice = T[kDepth][kSide + 1];
  struct Shared {
    Slice a;
    Slice b;
  };

  __device__ void fill(Slice& slice, const Matrix& from, Index first_row, Index rows,
                       Index first_k) const {
    const bool is_k_fastest = from.column_stride == 1;
#pragma unroll 1
    for (int i = thread_index(); i < kSide * kDepth; i += kThreads) {
      const int k = is_k_fastest ? i % kDepth : i / kSide;
      const int row = is_k_fastest ? i / kDepth : i % kSide;
      const bool exists = first_row + row < rows && first_k + k < depth;
      slice[k][row] = exists ? from.values.get<T>(from.offset(first_row + row, first_k + k)) : 0;
    }
  }

  __device__ void operator()(Shared& shared) const {
    const Index across = ceil_div(result.columns, kSide);
    const Index down = ceil_div(result.rows, kSide);
    const Index batch = block_index() / across / down;
    const Index top = block_index() / across % down * kSide;
    const Index left = block_index() % across * kSide;
    const int row = thread_index() / kSpread;
    const int column = thread_index() % kSpread;
    const bool has_work = top + row < result.rows && left + column < result.columns;

    T sums[kOwn * kOwn] = {};
    for (Index first = 0; first < depth; first += kDepth) {
      fill(shared.a, a[batch], top, result.rows, first);
      fill(shared.b, b[batch], left, result.columns, first);
      sync_block();
#pragma unroll 2
      for (int k = 0; k < (has_work ? kDepth : 0); ++k) {
#pragma unroll
        for (int i = 0; i < kOwn * kOwn; ++i) {
          sums[i] = multiply_add(shared.a[k][row + i / kOwn * kSpread],
                                 shared.b[k][column + i % kOwn * kSpread], sums[i]);
        }
      }
      sync_block();
    }
    const Result::Writer writer = result[batch];
#pragma unroll
    for (int i = 0; i < kOwn * kOwn; ++i) {
      const Index m = top + row + i / kOwn * kSpread;
      const Index n = left + column + i % kOwn * kSpread;
      if (m < result.rows && n < result.columns) writer.put(m, n, sums[i]);
    }
  }

  Matrices a;
  Matrices b;
  Result result;
  Index depth;
};

}  // namespace

void multiply_plainly(const Array& a, const Array& b, const Result& result) {
  visit_number(a.dtype, [&]<class T>(T /*type*/) {
    constexpr Index kSide = PlainProduct<T>::kSide;
    launch(result.batches * ceil_div(result.rows, kSide) * ceil_div(result.columns, kSide),
           PlainProduct<T>{Matrices(a), Matrices(b), result, a.shape.back()});
  });
}

}  // namespace nybble::cuda
