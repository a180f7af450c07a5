#include "backends/webgpu/kernels/arithmetic.h"

#include <algorithm>
#include <string>

#include "backends/webgpu/kernels/movement.h"

namespace nybble::webgpu {
namespace {

using primitive::BinaryOp;
using primitive::UnaryOp;

template <class Op>
struct Function {
  Op op;
  std::string_view name;
  std::string_view file_for_floats = "float";
};

// kConj and kImag are for complex numbers only.
constexpr Function<UnaryOp> kUnary[] = {
    {UnaryOp::kNegative, "negative"},
    {UnaryOp::kAbs, "abs"},
    {UnaryOp::kSign, "sign"},
    {UnaryOp::kBitwiseNot, "not"},
    {UnaryOp::kFloor, "floor"},
    {UnaryOp::kCeil, "ceil"},
    {UnaryOp::kTrunc, "trunc"},
    {UnaryOp::kRound, "round"},
    {UnaryOp::kSqrt, "sqrt", "division"},
    {UnaryOp::kRsqrt, "rsqrt", "division"},
    {UnaryOp::kExp, "exp", "exponential"},
    {UnaryOp::kExpm1, "expm1", "exponential"},
    {UnaryOp::kLog, "log", "logarithm"},
    {UnaryOp::kLog2, "log2", "logarithm"},
    {UnaryOp::kLog10, "log10", "logarithm"},
    {UnaryOp::kLog1p, "log1p", "logarithm"},
    {UnaryOp::kSin, "sin", "trigonometric"},
    {UnaryOp::kCos, "cos", "trigonometric"},
    {UnaryOp::kTan, "tan", "trigonometric"},
    {UnaryOp::kArcsin, "arcsin", "angles"},
    {UnaryOp::kArccos, "arccos", "angles"},
    {UnaryOp::kArctan, "arctan", "angles"},
    {UnaryOp::kSinh, "sinh", "exponential"},
    {UnaryOp::kCosh, "cosh", "exponential"},
    {UnaryOp::kTanh, "tanh", "exponential"},
    {UnaryOp::kErf, "erf", "activations"},
    {UnaryOp::kSigmoid, "sigmoid", "activations"},
    {UnaryOp::kSilu, "silu", "activations"},
    {UnaryOp::kGelu, "gelu", "activations"},
    {UnaryOp::kGeluTanh, "gelu_tanh", "activations"},
};

constexpr Function<BinaryOp> kBinary[] = {
    {BinaryOp::kAdd, "add"},
    {BinaryOp::kSubtract, "subtract"},
    {BinaryOp::kMultiply, "multiply"},
    {BinaryOp::kDivide, "divide", "division"},
    {BinaryOp::kFloorDivide, "floor_divide", "division"},
    {BinaryOp::kRemainder, "remainder", "division"},
    {BinaryOp::kRem, "rem", "division"},
    {BinaryOp::kPower, "power", "logarithm"},
    {BinaryOp::kArctan2, "arctan2", "angles"},
    {BinaryOp::kMaximum, "maximum"},
    {BinaryOp::kMinimum, "minimum"},
    {BinaryOp::kSwiglu, "swiglu", "activations"},
    {BinaryOp::kAnd, "and"},
    {BinaryOp::kOr, "or"},
    {BinaryOp::kXor, "xor"},
    {BinaryOp::kLeftShift, "left_shift"},
    {BinaryOp::kRightShift, "right_shift"},
    {BinaryOp::kEqual, "equal"},
    {BinaryOp::kNotEqual, "not_equal"},
    {BinaryOp::kLess, "less"},
    {BinaryOp::kLessEqual, "less_equal"},
};

template <class Op>
Dispatch with_function(std::string_view shader, const Function<Op>& function, DType dtype) {
  const std::string kind(kind_of(dtype));
  const std::string file(is_floating(dtype) ? function.file_for_floats : kind);
  Dispatch dispatch(shader, {{"OPERATION", kind + "_" + std::string(function.name)}});
  dispatch.include("arithmetic/" + file + ".wgsl");
  return dispatch;
}

}  // namespace

Dispatch with_operation(std::string_view shader, UnaryOp op, DType dtype) {
  return with_function(shader, *std::ranges::find(kUnary, op, &Function<UnaryOp>::op), dtype);
}

Dispatch with_operation(std::string_view shader, BinaryOp op, DType dtype) {
  return with_function(shader, *std::ranges::find(kBinary, op, &Function<BinaryOp>::op), dtype);
}

}  // namespace nybble::webgpu
