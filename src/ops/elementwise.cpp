#include "ops/elementwise.h"

#include "nybble/autodiff.h"
#include "nybble/ops/creation.h"

namespace nybble {
namespace {

DType own_dtype(const Operand& operand) {
  return operand.tensor() != nullptr ? operand.tensor()->dtype() : operand.scalar()->dtype();
}

// Tensors with axes outrank those without, which outrank numbers.
int rank_of(const Operand& operand) {
  if (operand.tensor() == nullptr) return 0;
  return operand.tensor()->ndim() == 0 ? 1 : 2;
}

template <class T>
Tensor host_scalar(T value) {
  return from_bytes(&value, 1, dtype_of<T>(), {});
}

}  // namespace

DType result_type(const Operand& a, const Operand& b) {
  const int order = rank_of(a) - rank_of(b);
  const DType major = own_dtype(order >= 0 ? a : b);
  const DType minor = own_dtype(order >= 0 ? b : a);
  if (order == 0) return promote_types(major, minor);
  if (kind_of(minor) <= kind_of(major)) return major;
  return is_floating(major) ? promote_types(major, DType::kComplex64) : minor;
}

DType dtype_within(std::string_view op, Domain domain, DType dtype) {
  const Kind kind = kind_of(dtype);
  if (kind < Kind::kFloat && domain.lowest == Kind::kFloat) return DType::kFloat32;
  if (kind < domain.lowest || kind > domain.highest) {
    constexpr std::string_view kKinds[] = {"bool", "integer", "float", "complex"};
    std::string expected;
    for (auto i = static_cast<int>(domain.lowest); i <= static_cast<int>(domain.highest); ++i) {
      expected += message(expected.empty() ? "" : " or ", kKinds[i]);
    }
    throw DTypeError(message(op, ": got ", dtype, "; expected a dtype that is ", expected));
  }
  return dtype;
}

bool holds(DType dtype, const Scalar& value) {
  const auto* integer = std::get_if<Index>(&value.value());
  if (integer == nullptr || !is_integer(dtype) || dtype == DType::kInt64) return true;
  const Index count = Index{1} << (8 * itemsize(dtype));
  const Index lowest = dtype == DType::kUInt8 ? 0 : -count / 2;
  return *integer >= lowest && *integer < lowest + count;
}

Tensor as_tensor(std::string_view op, const Operand& operand, DType dtype, Device device) {
  if (const Tensor* tensor = operand.tensor()) return tensor->cast(dtype);
  const Scalar::Value& value = operand.scalar()->value();
  if (!holds(dtype, *operand.scalar())) {
    throw ValueError(message(op, ": ", std::get<Index>(value), " does not fit ", dtype));
  }
  const NoGrad constant;
  const auto make = [dtype]<class T>(T number) {
    if constexpr (std::is_arithmetic_v<T>) {
      if (dtype == DType::kFloat32)
        return host_scalar(static_cast<float>(number));  // The usual case.
    }
    return host_scalar(number).cast(dtype);
  };
  return std::visit(make, value).to(device);
}

Device device_of(const Operand& a, const Operand& b) {
  const Tensor* tensor = a.tensor() != nullptr ? a.tensor() : b.tensor();
  return tensor != nullptr ? tensor->device() : Device();
}

Tensor unary(const Op& op, primitive::UnaryOp kernel, Domain domain, const Tensor& x) {
  using primitive::UnaryOp;
  const DType dtype = dtype_within(op.name, domain, x.dtype());
  const bool is_real = kernel == UnaryOp::kAbs || kernel == UnaryOp::kImag;
  return dispatch(op, primitive::Unary{kernel}, {x.cast(dtype)},
                  {x.shape(), is_real ? real_dtype(dtype) : dtype});
}

Tensor binary(const Op& op, primitive::BinaryOp kernel, Domain domain, const Operand& a,
              const Operand& b) {
  const DType dtype = dtype_within(op.name, domain, result_type(a, b));
  const auto prepare = [&](const Operand& operand) {
    // Beside a 16-bit float, a number keeps the precision that the arithmetic is done in.
    return operand.tensor() != nullptr
               ? operand.tensor()->cast(dtype)
               : as_tensor(op.name, operand, widened(dtype), device_of(a, b));
  };
  const std::array inputs = {prepare(a), prepare(b)};
  return dispatch(op, primitive::Binary{kernel}, inputs,
                  {broadcast_shapes(op.name, inputs[0].shape(), inputs[1].shape()), dtype});
}

constinit const Rule kZeroGradient{kNothing,
                                   [](const Call&, const Tensor& t) { return zeros_like(t); }};

}  // namespace nybble
