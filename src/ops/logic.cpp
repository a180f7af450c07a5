#include "nybble/ops/logic.h"

#include <limits>

#include "nybble/autodiff.h"
#include "nybble/ops/math.h"
#include "nybble/ops/reduce.h"
#include "ops/elementwise.h"

namespace nybble {
namespace {

using primitive::BinaryOp;

const Op kEqual{.name = "equal"};
const Op kNotEqual{.name = "not_equal"};
const Op kLess{.name = "less"};
const Op kLessEqual{.name = "less_equal"};
const Op kBitwiseNot{.name = "bitwise_not"};
const Op kBitwiseAnd{.name = "bitwise_and"};
const Op kBitwiseOr{.name = "bitwise_or"};
const Op kBitwiseXor{.name = "bitwise_xor"};
const Op kLeftShift{.name = "left_shift"};
const Op kRightShift{.name = "right_shift"};

const Op kWhere{
    .name = "where",
    .rules = {{{},
               {kFirst, [](const Call& c, const Tensor& t) { return where(c.input(0), t, 0); }},
               {kFirst, [](const Call& c, const Tensor& t) { return where(c.input(0), 0, t); }}}}};

Tensor compare(const Op& op, BinaryOp kernel, Domain domain, const Operand& a, const Operand& b) {
  DType dtype = dtype_within(op.name, domain, result_type(a, b));
  // An integer that wrapped around to fit the other's dtype would compare wrongly.
  for (const Operand* operand : {&a, &b}) {
    if (!is_integer(dtype)) break;
    if (const Tensor* tensor = operand->tensor()) {
      dtype = promote_types(dtype, tensor->dtype());
    } else if (!holds(dtype, *operand->scalar())) {
      dtype = DType::kInt64;
    }
  }
  const std::array inputs = {as_tensor(op.name, a, dtype, device_of(a, b)),
                             as_tensor(op.name, b, dtype, device_of(a, b))};
  return dispatch(op, primitive::Binary{kernel}, inputs,
                  {broadcast_shapes(op.name, inputs[0].shape(), inputs[1].shape()), DType::kBool});
}

Tensor logical(const Op& op, BinaryOp kernel, const Operand& a, const Operand& b) {
  const Device device = device_of(a, b);
  return binary(op, kernel, kBits, as_tensor(op.name, a, DType::kBool, device),
                as_tensor(op.name, b, DType::kBool, device));
}

// Integers are subtracted before they are rounded. A gap of 2^63 or more wraps.
Tensor distance(const Tensor& x, const Tensor& y) {
  if (!is_integer(x.dtype())) return abs(x - y);
  const Tensor gap = (maximum(x, y) - minimum(x, y)).cast(widest_float(x.device()));
  return where(gap < 0, gap + 0x1p64, gap);
}

}  // namespace

Tensor equal(const Operand& a, const Operand& b) {
  return compare(kEqual, BinaryOp::kEqual, kAnyDType, a, b);
}
Tensor not_equal(const Operand& a, const Operand& b) {
  return compare(kNotEqual, BinaryOp::kNotEqual, kAnyDType, a, b);
}
Tensor less(const Operand& a, const Operand& b) {
  return compare(kLess, BinaryOp::kLess, kOrdered, a, b);
}
Tensor less_equal(const Operand& a, const Operand& b) {
  return compare(kLessEqual, BinaryOp::kLessEqual, kOrdered, a, b);
}
Tensor greater(const Operand& a, const Operand& b) { return less(b, a); }
Tensor greater_equal(const Operand& a, const Operand& b) { return less_equal(b, a); }

Tensor isnan(const Tensor& x) { return not_equal(x, x); }

Tensor isinf(const Tensor& x) {
  const NoGrad unrecorded;
  if (is_complex(x.dtype())) return isinf(real(x)) | isinf(imag(x));
  return abs(x) == std::numeric_limits<double>::infinity();
}

Tensor isfinite(const Tensor& x) { return ~(isnan(x) | isinf(x)); }

Tensor isclose(const Operand& a, const Operand& b, const Tolerance& tolerance) {
  const NoGrad unrecorded;
  const DType common = result_type(a, b);
  const DType dtype = is_differentiable(common) ? widened(common) : DType::kInt64;
  const Tensor x = as_tensor("isclose", a, dtype, device_of(a, b));
  const Tensor y = as_tensor("isclose", b, dtype, device_of(a, b));
  const Tensor size = abs(is_integer(dtype) ? y.cast(widest_float(y.device())) : y);
  const Tensor close =
      ((distance(x, y) <= tolerance.atol + tolerance.rtol * size) & isfinite(y)) | (x == y);
  return tolerance.equal_nan ? close | (isnan(x) & isnan(y)) : close;
}

bool allclose(const Operand& a, const Operand& b, const Tolerance& tolerance) {
  return all(isclose(a, b, tolerance)).item<bool>();
}

bool array_equal(const Tensor& a, const Tensor& b) {
  return a.shape() == b.shape() && all(a == b).item<bool>();
}

Tensor logical_not(const Tensor& x) { return x == false; }
Tensor logical_and(const Operand& a, const Operand& b) {
  return logical(kBitwiseAnd, BinaryOp::kAnd, a, b);
}
Tensor logical_or(const Operand& a, const Operand& b) {
  return logical(kBitwiseOr, BinaryOp::kOr, a, b);
}
Tensor logical_xor(const Operand& a, const Operand& b) {
  return logical(kBitwiseXor, BinaryOp::kXor, a, b);
}

Tensor bitwise_not(const Tensor& x) {
  return x.dtype() == DType::kBool ? logical_not(x)
                                   : unary(kBitwiseNot, primitive::UnaryOp::kBitwiseNot, kBits, x);
}
Tensor bitwise_and(const Operand& a, const Operand& b) {
  return binary(kBitwiseAnd, BinaryOp::kAnd, kBits, a, b);
}
Tensor bitwise_or(const Operand& a, const Operand& b) {
  return binary(kBitwiseOr, BinaryOp::kOr, kBits, a, b);
}
Tensor bitwise_xor(const Operand& a, const Operand& b) {
  return binary(kBitwiseXor, BinaryOp::kXor, kBits, a, b);
}
Tensor left_shift(const Operand& a, const Operand& b) {
  return binary(kLeftShift, BinaryOp::kLeftShift, kIntegers, a, b);
}
Tensor right_shift(const Operand& a, const Operand& b) {
  return binary(kRightShift, BinaryOp::kRightShift, kIntegers, a, b);
}

Tensor where(const Tensor& condition, const Operand& a, const Operand& b) {
  const DType dtype = result_type(a, b);
  const std::array inputs = {condition.cast(DType::kBool),
                             as_tensor("where", a, dtype, condition.device()),
                             as_tensor("where", b, dtype, condition.device())};
  const Shape values = broadcast_shapes("where", inputs[1].shape(), inputs[2].shape());
  return dispatch(kWhere, primitive::Select{}, inputs,
                  {broadcast_shapes("where", condition.shape(), values), dtype});
}

}  // namespace nybble
