#include "support/data.h"

#include <cmath>
#include <complex>
#include <numbers>

#include "core/shapes.h"
#include "support/targets.h"

namespace nybble::testing {
namespace {

template <class T>
Tensor upload(const std::vector<T>& values, const Shape& shape, DType dtype) {
  return tensor(values, shape).cast(dtype).to(target_device());
}

Tensor draw(const Shape& shape, DType dtype, const std::function<double()>& next) {
  if (!is_complex(dtype)) {
    return tabulate(shape, [&](Index) { return next(); }, dtype);
  }
  std::vector<std::complex<double>> values(element_count(shape));
  for (std::complex<double>& value : values) value = {next(), next()};
  return upload(values, shape, dtype);
}

}  // namespace

Tensor from_values(const std::vector<double>& values, const Shape& shape, DType dtype) {
  return upload(values, shape, dtype);
}

Tensor tabulate(const Shape& shape, const std::function<double(Index)>& value, DType dtype) {
  std::vector<double> values(element_count(shape));
  for (Index i = 0; i < std::ssize(values); ++i) values[i] = value(i);
  return upload(values, shape, dtype);
}

Tensor counting(const Shape& shape, double first, DType dtype) {
  return tabulate(shape, [first](Index i) { return first + static_cast<double>(i); }, dtype);
}

Tensor filled(const Shape& shape, double value, DType dtype) {
  return upload(std::vector<double>(element_count(shape), value), shape, dtype);
}

Tensor with_element(const Tensor& x, Index index, double value) {
  std::vector<double> values = x.to_vector<double>();
  values.at(index) = value;
  return upload(values, x.shape(), x.dtype());
}

double RandomData::unit() { return (static_cast<double>(engine_() >> 12U) + 0.5) * 0x1p-52; }

Index RandomData::integer(Index low, Index high) {
  const auto first = static_cast<std::uint64_t>(low);
  return static_cast<Index>(first + engine_() % (static_cast<std::uint64_t>(high) - first + 1));
}

Tensor RandomData::uniform(const Shape& shape, double low, double high, DType dtype) {
  return draw(shape, dtype, [&] { return low + (high - low) * unit(); });
}

Tensor RandomData::normal(const Shape& shape, DType dtype) {
  return draw(shape, dtype, [this] {
    const double radius = std::sqrt(-2 * std::log(unit()));
    return radius * std::cos(2 * std::numbers::pi * unit());
  });
}

Tensor RandomData::integers(const Shape& shape, Index low, Index high, DType dtype) {
  std::vector<Index> values(element_count(shape));
  for (Index& value : values) value = integer(low, high);
  return upload(values, shape, dtype);
}

}  // namespace nybble::testing
