#include "support/reference.h"

#include <algorithm>
#include <cmath>
#include <complex>
#include <numbers>
#include <numeric>
#include <random>
#include <span>

#include "core/shapes.h"
#include "support/compare.h"

namespace nybble::testing::reference {
namespace {

using Doubles = std::vector<double>;

Doubles read(const Tensor& x) { return x.to_vector<double>(); }

Doubles read_or(const std::optional<Tensor>& x, Index count, double fallback) {
  return x ? read(*x) : Doubles(count, fallback);
}

// The flat index in `shape` of flat index `index` in `full`, to which it broadcasts.
Index source_index(Index index, const Shape& full, const Shape& shape) {
  Index result = 0;
  for (Index back = 1, step = 1; back <= shape.size(); ++back) {
    const Index size = shape[shape.size() - back];
    result += index % size * step;
    index /= full[full.size() - back];
    step *= size;
  }
  return result;
}

template <class T>
Tensor multiply(const Tensor& a, const Tensor& b) {
  const Index m = a.shape(-2);
  const Index k = a.shape(-1);
  const Index n = b.shape(-1);
  const Shape a_batch(a.shape().begin(), a.shape().end() - 2);
  const Shape b_batch(b.shape().begin(), b.shape().end() - 2);
  Shape shape = broadcast_shapes("reference", a_batch, b_batch);
  const std::vector<T> left = a.to_vector<T>();
  const std::vector<T> right = b.to_vector<T>();
  std::vector<T> out(element_count(shape) * m * n);
  for (Index row = 0; row < element_count(shape) * m; ++row) {
    const T* x = left.data() + (source_index(row / m, shape, a_batch) * m + row % m) * k;
    const T* y = right.data() + source_index(row / m, shape, b_batch) * k * n;
    for (Index i = 0; i < k; ++i) {
      for (Index j = 0; j < n; ++j) out[row * n + j] += x[i] * y[i * n + j];
    }
  }
  shape.push_back(m);
  shape.push_back(n);
  return tensor(out, shape);
}

Doubles activations(const Tensor& x, const Tensor& w, Activations precision) {
  Doubles values = read(x);
  if (precision == Activations::kFloat) return values;
  const Index group = w.format() && w.block().columns > 0 ? 32 : x.shape(-1);
  for (Index first = 0, count = 0; first < x.size(); first += count) {
    count = std::min(group, x.shape(-1) - first % x.shape(-1));
    const std::span<double> part(values.data() + first, count);
    float peak = 0;
    for (const double value : part) peak = std::max(peak, std::abs(static_cast<float>(value)));
    if (peak == 0) continue;
    for (double& value : part) {
      value = double{std::rint(static_cast<float>(value) * (127 / peak))} * (peak / 127);
    }
  }
  return values;
}

// For each output, the sum of `term` of each product and of the bias.
template <class Term>
Doubles sum_terms(const Tensor& x, const Tensor& w, const LinearOptions& options, Term term) {
  const Index n = w.shape(0);
  const Index k = w.shape(1);
  const Doubles left = activations(x, w, options.activations);
  const Doubles right = read(w.to(Device()).dequantize(DType::kFloat64));
  const Doubles bias = read_or(options.bias, n, 0);
  Doubles out(row_count(x.shape()) * n);
  for (Index i = 0; i < std::ssize(out); ++i) {
    const double* row = left.data() + i / n * k;
    out[i] = std::inner_product(row, row + k, right.data() + i % n * k, term(bias[i % n]),
                                std::plus{}, [&](double a, double b) { return term(a * b); });
  }
  return out;
}

Tensor norm(const Tensor& x, const std::optional<Tensor>& weight, const std::optional<Tensor>& bias,
            double eps, bool centered) {
  const Index n = x.shape(-1);
  const Doubles gain = read_or(weight, n, 1);
  const Doubles shift = read_or(bias, n, 0);
  Doubles values = read(x);
  for (double* row = values.data(); row != values.data() + x.size(); row += n) {
    const double mean = centered ? std::accumulate(row, row + n, 0.0) / n : 0;
    for (Index i = 0; i < n; ++i) row[i] -= mean;
    const double root = std::sqrt(std::inner_product(row, row + n, row, 0.0) / n + eps);
    for (Index i = 0; i < n; ++i) row[i] = row[i] / root * gain[i] + shift[i];
  }
  return tensor(values, x.shape());
}

// A row of only minus infinity gives zeros.
void normalize_exponentials(double* row, Index count, Index stride) {
  double peak = -HUGE_VAL;
  for (Index i = 0; i < count; ++i) peak = std::max(peak, row[i * stride]);
  double total = 0;
  for (Index i = 0; i < count; ++i) total += row[i * stride] = std::exp(row[i * stride] - peak);
  for (Index i = 0; i < count; ++i)
    row[i * stride] = std::isinf(peak) ? 0 : row[i * stride] / total;
}

template <class Function>
Tensor map(const Tensor& a, const Tensor& b, Function function) {
  Doubles values = read(a);
  std::ranges::transform(values, read(b), values.begin(), function);
  return tensor(values, a.shape());
}

}  // namespace

Tensor matmul(const Tensor& a, const Tensor& b) {
  return is_complex(a.dtype()) || is_complex(b.dtype()) ? multiply<std::complex<double>>(a, b)
                                                        : multiply<double>(a, b);
}

bool is_int8_product(const Tensor& c, const Tensor& a, const Tensor& b) {
  const Index m = a.shape(0);
  const Index n = b.shape(0);
  const Index k = b.shape(1);
  if (c.dtype() != DType::kInt32 || c.shape() != Shape{m, n}) return false;
  const auto left = a.to_vector<std::int8_t>();
  const auto right = b.to_vector<std::int8_t>();
  const auto out = c.to_vector<std::int32_t>();

  std::vector<std::uint64_t> mix(n);
  std::ranges::generate(mix, std::mt19937_64(1));
  std::vector<std::uint64_t> mixed(k);
  for (Index j = 0; j < n; ++j) {
    for (Index i = 0; i < k; ++i) mixed[i] += mix[j] * right[j * k + i];
  }
  for (Index row = 0; row < m; ++row) {
    if (std::inner_product(mix.begin(), mix.end(), out.begin() + row * n, std::uint64_t{0}) !=
        std::inner_product(mixed.begin(), mixed.end(), left.begin() + row * k, std::uint64_t{0})) {
      return false;
    }
  }
  return true;
}

Tensor linear(const Tensor& x, const Tensor& w, const LinearOptions& options) {
  Shape shape = x.shape();
  shape.back() = w.shape(0);
  return tensor(sum_terms(x, w, options, [](double term) { return term; }), shape);
}

std::vector<double> linear_error_bounds(const Tensor& x, const Tensor& w,
                                        const LinearOptions& options, DType dtype) {
  // A term is rounded in K additions at most, and four times on its way there.
  const double relative = (w.shape(1) + 4) * unit_roundoff(DType::kFloat32) + unit_roundoff(dtype);
  const double underflow = dtype == DType::kFloat16 ? 0x1p-25 : 0;
  Doubles bounds = sum_terms(x, w, options, [](double term) { return std::abs(term); });
  for (double& bound : bounds) bound = bound * relative + underflow;
  return bounds;
}

Tensor rms_norm(const Tensor& x, const std::optional<Tensor>& weight, double eps) {
  return norm(x, weight, {}, eps, false);
}

Tensor layer_norm(const Tensor& x, const std::optional<Tensor>& weight,
                  const std::optional<Tensor>& bias, double eps) {
  return norm(x, weight, bias, eps, true);
}

Tensor softmax(const Tensor& x, Index axis) {
  const Index count = x.shape(axis);
  const Index stride = row_major_strides(x.shape())[(axis + x.ndim()) % x.ndim()];
  Doubles values = read(x);
  for (Index i = 0; i < x.size(); ++i) {
    if (i / stride % count == 0) normalize_exponentials(&values[i], count, stride);
  }
  return tensor(values, x.shape());
}

Tensor silu(const Tensor& x) {
  return map(x, x, [](double v, double) { return v / (1 + std::exp(-v)); });
}

Tensor gelu(const Tensor& x, GeluForm form) {
  return map(x, x, [form](double v, double) {
    if (form == GeluForm::kExact) return v / 2 * std::erfc(-v / std::numbers::sqrt2);
    return v / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (v + 0.044715 * v * v * v)));
  });
}

Tensor swiglu(const Tensor& gate, const Tensor& up) {
  return map(reference::silu(gate), up, std::multiplies{});
}

Tensor add(const Tensor& a, const Tensor& b) { return map(a, b, std::plus{}); }

Tensor rope(const Tensor& x, const Tensor& positions, const RopeOptions& options) {
  const Index size = x.shape(-1);
  const Index dims = options.dims.value_or(size);
  const bool adjacent = options.pairing == RopePairing::kAdjacent;
  const Doubles at = read(positions);
  Doubles values = read(x);
  for (Index head = 0; head < row_count(x.shape()); ++head) {
    for (Index i = 0; i < dims / 2; ++i) {
      const double rate = std::pow(options.base, -2.0 * i / options.frequency_dims.value_or(dims));
      double& a = values[head * size + (adjacent ? 2 * i : i)];
      double& b = values[head * size + (adjacent ? 2 * i + 1 : i + dims / 2)];
      const std::complex<double> turned =
          std::complex(a, b) * std::polar(1.0, at[head / x.shape(-2) % x.shape(-3)] * rate);
      a = turned.real();
      b = turned.imag();
    }
  }
  return tensor(values, x.shape());
}

}  // namespace nybble::testing::reference
