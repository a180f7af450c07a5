#pragma once

#include "nybble/nybble.h"
#include "support/compare.h"
#include "support/data.h"
#include "support/errors.h"
#include "support/targets.h"

// The notation of the catalogue's A, S and P rows.
namespace nybble::testing {

/// The catalogue's float64, or float32 on a device without it.
inline DType widest_float() {
  return target_device().holds(DType::kFloat64) ? DType::kFloat64 : DType::kFloat32;
}

/// The catalogue's absolute tolerance for float64, or a few steps of float32 on a device without
/// it.
inline double widest_tolerance(double for_float64) {
  return widest_float() == DType::kFloat64 ? for_float64 : 1e-6;
}

/// A vector of `widest_float`, unless a shape is given.
inline Tensor reals(const std::vector<double>& values, const std::optional<Shape>& shape = {}) {
  return from_values(values, shape.value_or(Shape{std::ssize(values)}), widest_float());
}

inline Tensor i64(const std::vector<double>& values, const std::optional<Shape>& shape = {}) {
  return from_values(values, shape.value_or(Shape{std::ssize(values)}), DType::kInt64);
}

inline Tensor scalar(double value) { return reals({value}, Shape{}); }

inline Tensor complex_scalar(double real, double imag) {
  return tensor({std::complex(real, imag)}, Shape{}).to(target_device());
}

/// The catalogue's M.
inline Tensor matrix() { return reals({1, 3, 2, 4}, Shape{2, 2}); }

/// The gradient of the sum of `y`.
inline Tensor nabla(const Tensor& y, const Tensor& x) { return grad(sum(y), x); }

}  // namespace nybble::testing
