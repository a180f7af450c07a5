#pragma once

#include <complex>
#include <cstdint>

#include "core/half.h"
#include "nybble/dtype.h"

namespace nybble {

template <class T>
concept Complex = std::is_same_v<T, std::complex<float>> || std::is_same_v<T, std::complex<double>>;

/// Calls `body.operator()<T>()`, where `T` is the element type of `dtype`.
template <class Body>
decltype(auto) visit_dtype(DType dtype, const Body& body) {
  switch (dtype) {
    case DType::kBool:
      return body.template operator()<bool>();
    case DType::kUInt8:
      return body.template operator()<std::uint8_t>();
    case DType::kInt8:
      return body.template operator()<std::int8_t>();
    case DType::kInt16:
      return body.template operator()<std::int16_t>();
    case DType::kInt32:
      return body.template operator()<std::int32_t>();
    case DType::kInt64:
      return body.template operator()<std::int64_t>();
    case DType::kFloat16:
      return body.template operator()<Float16>();
    case DType::kBFloat16:
      return body.template operator()<BFloat16>();
    case DType::kFloat32:
      return body.template operator()<float>();
    case DType::kFloat64:
      return body.template operator()<double>();
    case DType::kComplex64:
      return body.template operator()<std::complex<float>>();
    case DType::kComplex128:
      break;
  }
  return body.template operator()<std::complex<double>>();
}

}  // namespace nybble
