#pragma once

#include <complex>
#include <concepts>
#include <cstdint>
#include <variant>

#include "nybble/tensor.h"

namespace nybble {

/// A number without a dtype of its own: it takes that of the tensor that it meets.
class Scalar {
 public:
  using Value = std::variant<bool, std::int64_t, double, std::complex<double>>;

  template <std::integral T>
  Scalar(T value) {
    if constexpr (std::is_same_v<T, bool>) {
      value_ = value;
    } else {
      value_ = static_cast<std::int64_t>(value);
    }
  }
  template <std::floating_point T>
  Scalar(T value) : value_(static_cast<double>(value)) {}
  template <class T>
  Scalar(std::complex<T> value) : value_(std::complex<double>(value)) {}

  const Value& value() const { return value_; }

  /// The dtype that it has alone: bool, int64, float32 or complex64.
  DType dtype() const {
    constexpr DType kDefaults[] = {DType::kBool, DType::kInt64, DType::kFloat32, DType::kComplex64};
    return kDefaults[value_.index()];
  }

 private:
  Value value_;
};

/// A tensor or a number, as an argument of arithmetic.
class Operand {
 public:
  Operand(Tensor tensor) : value_(std::move(tensor)) {}
  template <std::convertible_to<Scalar> Number>
  Operand(Number number) : value_(Scalar(number)) {}

  /// One of the two is null.
  const Tensor* tensor() const { return std::get_if<Tensor>(&value_); }
  const Scalar* scalar() const { return std::get_if<Scalar>(&value_); }

 private:
  std::variant<Tensor, Scalar> value_;
};

/// The dtype of arithmetic on `a` and `b`, by PyTorch's rules: a number, or a tensor of rank 0
/// beside one of higher rank, counts only if it is of a higher kind (bool, integer, float,
/// complex).
DType result_type(const Operand& a, const Operand& b);

}  // namespace nybble
