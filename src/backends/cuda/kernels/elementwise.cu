#include "backends/cuda/kernels/arithmetic.cuh"
#include "backends/cuda/kernels/run.h"
#include "backends/cuda/kernels/view.cuh"

namespace nybble::cuda {
namespace {

template <class T>
void map(UnaryOp op, const View& x, const Array& result) {
  const Pointer y(result);
  launch_each(result.size(), [=] __device__(Index i) { y.set(i, apply(op, x.get<T>(i))); });
}

template <class T>
void map(BinaryOp op, const View& a, const View& b, const Array& result) {
  const View y(result);
  launch_each(result.size(), [=] __device__(Index i) {
    const T left = a.get<T>(i);
    const T right = b.get<T>(i);
    if (is_comparison(op)) {
      y.set(i, Index{compare(op, left, right)});
    } else {
      y.set(i, apply(op, left, right));
    }
  });
}

// Before anything is written, since the result may be an operand.
void check_integers(const primitive::Binary& params, Arrays in, Arrays out) {
  const BinaryOp op = params.op;
  if (op < BinaryOp::kFloorDivide || op > BinaryOp::kPower) return;
  const Fault fault(*in[1]);
  auto* flag = device_data<std::int32_t>(fault.flag());
  const View b(*in[1]);
  launch_each(in[1]->size(), [=] __device__(Index i) {
    const auto value = b.get<Index>(i);
    if (op == BinaryOp::kPower ? value < 0 : value == 0) *flag = 1;
  });
  fault.raise(params, in, out);
}

}  // namespace

void run(const primitive::Unary& params, Arrays in, Arrays out) {
  visit_number(in[0]->dtype,
               [&]<class T>(T /*type*/) { map<T>(params.op, View(*in[0]), *out[0]); });
}

void run(const primitive::Binary& params, Arrays in, Arrays out) {
  const Array& y = *out[0];
  if (!is_floating(in[0]->dtype)) check_integers(params, in, out);
  visit_number(in[0]->dtype, [&]<class T>(T /*type*/) {
    map<T>(params.op, View(*in[0], y.shape), View(*in[1], y.shape), y);
  });
}

void run(const primitive::Select& /*params*/, Arrays in, Arrays out) {
  const Shape& shape = out[0]->shape;
  const View condition(*in[0], shape);
  const View a(as_bits(*in[1]), shape);
  const View b(as_bits(*in[2]), shape);
  const Pointer y(as_bits(*out[0]));
  launch_each(out[0]->size(), [=] __device__(Index i) {
    y.set(i, condition.get<Index>(i) != 0 ? a.get<Index>(i) : b.get<Index>(i));
  });
}

}  // namespace nybble::cuda
