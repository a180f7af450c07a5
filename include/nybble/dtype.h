#pragma once

#include <complex>
#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <string_view>
#include <type_traits>

namespace nybble {

/// The type of a tensor's elements.
enum class DType : std::uint8_t {
  kBool,
  kUInt8,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kFloat16,
  kBFloat16,
  kFloat32,
  kFloat64,
  kComplex64,
  kComplex128,
};

/// NumPy's name for the dtype, such as "float32".
std::string_view name(DType dtype);

/// The dtype of that name, in any letter case. "f32", "f16" and "bf16" work too.
/// @throws DTypeError for any other name.
DType parse_dtype(std::string_view name);

/// Bytes in one element.
constexpr std::int64_t itemsize(DType dtype) {
  constexpr std::int8_t kBytes[] = {1, 1, 1, 2, 4, 8, 2, 2, 4, 8, 8, 16};
  return kBytes[static_cast<std::size_t>(dtype)];
}

constexpr bool is_integer(DType dtype) { return dtype >= DType::kUInt8 && dtype <= DType::kInt64; }
constexpr bool is_floating(DType dtype) {
  return dtype >= DType::kFloat16 && dtype <= DType::kFloat64;
}
constexpr bool is_complex(DType dtype) { return dtype >= DType::kComplex64; }

/// The dtype of arithmetic between tensors of dtypes `a` and `b`, by PyTorch's rules.
DType promote_types(DType a, DType b);

std::ostream& operator<<(std::ostream& out, DType dtype);

/// The dtype whose elements are the C++ type `T`.
template <class T>
constexpr DType dtype_of() {
  constexpr bool kSigned = std::is_integral_v<T> && std::is_signed_v<T>;
  if constexpr (std::is_same_v<T, bool>) {
    return DType::kBool;
  } else if constexpr (std::is_same_v<T, std::uint8_t>) {
    return DType::kUInt8;
  } else if constexpr (kSigned && sizeof(T) == 1) {
    return DType::kInt8;
  } else if constexpr (kSigned && sizeof(T) == 2) {
    return DType::kInt16;
  } else if constexpr (kSigned && sizeof(T) == 4) {
    return DType::kInt32;
  } else if constexpr (kSigned && sizeof(T) == 8) {
    return DType::kInt64;
  } else if constexpr (std::is_same_v<T, float>) {
    return DType::kFloat32;
  } else if constexpr (std::is_same_v<T, double>) {
    return DType::kFloat64;
  } else if constexpr (std::is_same_v<T, std::complex<float>>) {
    return DType::kComplex64;
  } else if constexpr (std::is_same_v<T, std::complex<double>>) {
    return DType::kComplex128;
  } else {
    return T::kDType;
  }
}

}  // namespace nybble
