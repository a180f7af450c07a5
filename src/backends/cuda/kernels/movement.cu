// Copying and converting, and random numbers.

#include <array>
#include <cmath>

#include "backends/cuda/kernels/run.h"
#include "backends/cuda/kernels/view.cuh"
#include "core/philox.h"

namespace nybble::cuda {
namespace {

// Reads along the columns of matrices and writes along their rows, a square at a time.
struct Transposing {
  static constexpr int kThreads = 256;
  static constexpr int kBlocksTogether = 4;
  static constexpr int kSide = 32;
  struct Shared {
    Index square[kSide][kSide + 1];
  };

  static bool suits(const Array& x, const Array& y) {
    const Index last = y.ndim() - 1;
    return last > 0 && x.shape == y.shape && x.strides[last - 1] == 1 && y.strides[last] == 1 &&
           std::min(y.shape[last - 1], y.shape[last]) >= kSide / 2;
  }

  Transposing(const Array& from, const Array& to)
      : x(from),
        y(to),
        x_matrices(from, 0, to.ndim() - 2),
        y_matrices(to, 0, to.ndim() - 2),
        rows(to.shape[to.ndim() - 2]),
        columns(to.shape.back()),
        x_stride(from.strides.back()),
        y_stride(to.strides[to.ndim() - 2]) {}

  __device__ void operator()(Shared& shared) const {
    const Index across = ceil_div(columns, kSide);
    const Index down = ceil_div(rows, kSide);
    const Index matrix = block_index() / across / down;
    const Index top = block_index() / across % down * kSide;
    const Index left = block_index() % across * kSide;
    const Index source = x_matrices[matrix] + top + left * x_stride;
    const Index target = y_matrices[matrix] + top * y_stride + left;
    const int lane = lane_index();
    for (int i = warp_index(); i < kSide; i += kThreads / kWarp) {
      if (top + lane < rows && left + i < columns)
        shared.square[lane][i] = x.get<Index>(source + lane + i * x_stride);
    }
    sync_block();
    for (int i = warp_index(); i < kSide; i += kThreads / kWarp) {
      if (top + i < rows && left + lane < columns)
        y.set(target + i * y_stride + lane, shared.square[i][lane]);
    }
  }

  Pointer x;
  Pointer y;
  Layout x_matrices;
  Layout y_matrices;
  Index rows;
  Index columns;
  Index x_stride;
  Index y_stride;
};

template <class From>
void convert(const Array& from, const Array& to) {
  const View x(from, to.shape);
  const View y(to);
  const bool rounds = is_floating(to.dtype);
  launch_each(to.size(), [=] __device__(Index i) {
    const From value = x.get<From>(i);
    if (rounds) {
      y.values.set_rounded(y.layout[i], value);
    } else {
      y.set(i, y.values.dtype() == DType::kBool ? Index{value != 0} : static_cast<Index>(value));
    }
  });
}

void move_bits(const Array& x, const Array& y) {
  if (x.shape == y.shape && is_row_major(x.shape, x.strides) && is_row_major(y.shape, y.strides)) {
    driver::copy(current_stream(), device_data(y), device_data(x), y.bytes());
  } else if (Transposing::suits(x, y)) {
    const Transposing kernel(x, y);
    const Index squares =
        ceil_div(kernel.rows, Transposing::kSide) * ceil_div(kernel.columns, Transposing::kSide);
    launch(y.size() / (kernel.rows * kernel.columns) * squares, kernel);
  } else {
    convert<Index>(x, y);
  }
}

void require_fit(const Array& from, DType dtype) {
  const bool is_unsigned = dtype == DType::kUInt8;
  const double end = std::ldexp(1, static_cast<int>(8 * itemsize(dtype)) - (is_unsigned ? 0 : 1));
  const double lowest = is_unsigned ? 0 : -end;
  const Fault fault(from);
  auto* flag = device_data<std::int32_t>(fault.flag());
  const View x(from);
  launch_each(from.size(), [=] __device__(Index i) {
    const double whole = std::trunc(x.get<double>(i));
    if (!(whole >= lowest && whole < end)) *flag = 1;
  });
  if (!fault.was_reported()) return;
  const Array refused = scratch(from, from.shape, dtype);
  run_on_host(primitive::Copy{}, std::array{&from}, std::array{&refused});
}

}  // namespace

void copy(const Array& x, const Array& y) {
  if (y.size() == 0) return;
  if (x.dtype == y.dtype) {
    move_bits(as_bits(x), as_bits(y));
    return;
  }
  if (is_floating(x.dtype) && is_integer(y.dtype)) require_fit(x, y.dtype);
  visit_number(x.dtype, [&]<class T>(T /*type*/) { convert<T>(x, y); });
}

Array dense(const Array& x, DType dtype) {
  if (x.dtype == dtype && is_row_major(x.shape, x.strides)) return x;
  Array result = scratch(x, x.shape, dtype);
  copy(x, result);
  return result;
}

void run(const primitive::Copy& /*params*/, Arrays in, Arrays out) { copy(*in[0], *out[0]); }

void run(const primitive::Concatenate& params, Arrays in, Arrays out) {
  Index first = 0;
  for (const Array* x : in) {
    copy(*x, sliced(*out[0], params.axis, first, first + x->shape[params.axis]));
    first += x->shape[params.axis];
  }
}

void run(const primitive::Random& params, Arrays in, Arrays out) {
  using Kind = primitive::Random::Kind;
  // A seed gives the same values on every device, which CUDA's logarithm and cosine would not.
  if (params.kind == Kind::kNormal || params.kind == Kind::kPermutation) {
    run_on_host(params, in, out);
    return;
  }
  const Pointer y(*out[0]);
  launch_each(out[0]->size(), [=] __device__(Index i) {
    const RandomBits bits = philox(params.seed, i, params.draw);
    const auto first = static_cast<std::uint64_t>(params.low);
    if (params.kind == Kind::kUniform) {
      y.set(i, random_fraction(bits[0], params.digits));
    } else if (params.kind == Kind::kBernoulli) {
      y.set(i, Index{random_fraction(bits[0]) < params.probability});
    } else {
      y.set(i, static_cast<Index>(first + random_below(params.high - first, bits)));
    }
  });
}

}  // namespace nybble::cuda
