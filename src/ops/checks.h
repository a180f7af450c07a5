#pragma once

#include <optional>
#include <string_view>

#include "core/half.h"
#include "core/message.h"
#include "nybble/ops/shape.h"
#include "tensor/dispatch.h"

// Checks and conversions that several families of ops begin with.
namespace nybble {

inline void require_floating(std::string_view op, std::string_view operand, DType dtype) {
  if (!is_floating(dtype)) {
    throw DTypeError(message(op, ": ", operand, " is ", dtype, "; expected a real float dtype"));
  }
}

inline void require_integer(std::string_view op, std::string_view operand, DType dtype) {
  if (!is_integer(dtype)) {
    throw DTypeError(message(op, ": ", operand, " is ", dtype, "; expected an integer dtype"));
  }
}

/// `x` as most kernels take it: plain and row-major.
inline Tensor dense(const Tensor& x) {
  return array_of(x).is_plain() ? contiguous(x) : x.dequantize();
}

/// The same, in `dtype`.
inline Tensor dense(const Tensor& x, DType dtype) { return dense(x.cast(dtype)); }

/// As above, or the undefined Tensor that stands for an absent input.
inline Tensor dense(const std::optional<Tensor>& x, DType dtype) {
  return x ? dense(*x, dtype) : Tensor();
}

}  // namespace nybble
