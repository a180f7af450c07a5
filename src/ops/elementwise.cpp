#include "nybble/ops/layers.h"
#include "nybble/ops/math.h"
#include "ops/checks.h"

namespace nybble {
namespace {

using primitive::BinaryOp;
using primitive::UnaryOp;

Tensor unary(const Op& op, UnaryOp kind, const Tensor& x) {
  require_floating(op.name, "x", x.dtype());
  return dispatch(op, primitive::Unary{kind}, {x}, {x.shape(), x.dtype()});
}

Tensor binary(const Op& op, BinaryOp kind, const Tensor& a, const Tensor& b) {
  const DType dtype = promote_types(a.dtype(), b.dtype());
  require_floating(op.name, "the result", dtype);
  return dispatch(op, primitive::Binary{kind}, {a.cast(dtype), b.cast(dtype)},
                  {broadcast_shapes(op.name, a.shape(), b.shape()), dtype});
}

}  // namespace

Tensor sin(const Tensor& x) { return unary({"sin"}, UnaryOp::kSin, x); }
Tensor cos(const Tensor& x) { return unary({"cos"}, UnaryOp::kCos, x); }
Tensor silu(const Tensor& x) { return unary({"silu"}, UnaryOp::kSilu, x); }
Tensor gelu(const Tensor& x, GeluForm form) {
  return unary({"gelu"}, form == GeluForm::kTanh ? UnaryOp::kGeluTanh : UnaryOp::kGelu, x);
}

Tensor add(const Tensor& a, const Tensor& b) { return binary({"add"}, BinaryOp::kAdd, a, b); }
Tensor multiply(const Tensor& a, const Tensor& b) {
  return binary({"multiply"}, BinaryOp::kMultiply, a, b);
}
Tensor swiglu(const Tensor& gate, const Tensor& up) {
  return binary({"swiglu"}, BinaryOp::kSwiglu, gate, up);
}

}  // namespace nybble
