#pragma once

#include <complex>
#include <initializer_list>
#include <optional>
#include <utility>
#include <vector>

#include "core/integers.h"
#include "nybble/tensor.h"

namespace nybble::testing {

/// Row-major float64 values: what references give and comparisons take. A tensor, a vector and a
/// braced list all convert to it.
struct Values {
  Values(const Tensor& x);
  Values(std::initializer_list<double> values) : real(values) {}
  Values(std::vector<double> values, std::optional<Shape> values_shape = {})
      : real(std::move(values)), shape(std::move(values_shape)) {}
  Values(const std::vector<std::complex<double>>& values, std::optional<Shape> values_shape = {});

  Index size() const { return std::ssize(real); }
  std::complex<double> operator[](Index i) const { return {real[i], imag.empty() ? 0 : imag[i]}; }

  std::vector<double> real;
  std::vector<double> imag;    ///< Empty unless the values are complex.
  std::optional<Shape> shape;  ///< Without one, only the count is compared.
};

}  // namespace nybble::testing
