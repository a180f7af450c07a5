#include <complex>
#include <functional>

#include "backends/cpu/columns.h"
#include "backends/cpu/run.h"

namespace nybble::cpu {
namespace {

template <class T, class Combine>
void scan(const Array& x, const Array& y, Combine combine) {
  const Index rows = x.shape[1];
  const Index width = x.shape[2];
  for_each_band(x, [&](Index a, Index column, Index columns) {
    const T* in = x.data<const T>() + a * rows * width + column;
    T* out = y.data<T>() + a * rows * width + column;
    std::copy_n(in, columns, out);
    if (width == 1) {  // The running value stays in a register.
      T total = in[0];
      for (Index row = 1; row < rows; ++row) out[row] = total = combine(total, in[row]);
      return;
    }
    for (Index at = width; at < rows * width; at += width) {
      for (Index i = at; i < at + columns; ++i) out[i] = combine(out[i - width], in[i]);
    }
  });
}

}  // namespace

void run(const primitive::Scan& params, Arrays in, Arrays out) {
  const auto run_as = [&]<class T>(T /*type*/) {
    if (params.op == primitive::BinaryOp::kAdd) {
      scan<T>(*in[0], *out[0], std::plus{});
    } else {
      scan<T>(*in[0], *out[0], std::multiplies{});
    }
  };
  switch (in[0]->dtype) {
    case DType::kFloat32:
      run_as(float{});
      break;
    case DType::kFloat64:
      run_as(double{});
      break;
    case DType::kComplex64:
      run_as(std::complex<float>{});
      break;
    case DType::kComplex128:
      run_as(std::complex<double>{});
      break;
    default:
      run_as(std::uint64_t{});  // Unsigned, so that int64 wraps around.
  }
}

}  // namespace nybble::cpu
