#pragma once

#include <cstdint>
#include <functional>
#include <random>
#include <vector>

#include "core/integers.h"
#include "nybble/tensor.h"

// Tensors for tests. All are made on `target_device()`.
namespace nybble::testing {

inline constexpr DType kThreeFloats[] = {DType::kFloat32, DType::kFloat16, DType::kBFloat16};

/// Row-major `values`, converted to `dtype`.
Tensor from_values(const std::vector<double>& values, const Shape& shape,
                   DType dtype = DType::kFloat32);

/// The tensor whose element of flat index i is `value(i)`.
Tensor tabulate(const Shape& shape, const std::function<double(Index)>& value,
                DType dtype = DType::kFloat32);

/// `first`, `first` + 1, and so on.
Tensor counting(const Shape& shape, double first = 0, DType dtype = DType::kFloat32);

Tensor filled(const Shape& shape, double value, DType dtype = DType::kFloat32);

/// A copy of real `x` with the element of flat index `index` replaced.
Tensor with_element(const Tensor& x, Index index, double value);

/// Seeded data, the same with every standard library. Complex values get two random parts.
class RandomData {
 public:
  explicit RandomData(std::uint64_t seed = 7) : engine_(seed) {}

  /// Uniform on the open interval.
  Tensor uniform(const Shape& shape, double low = 0, double high = 1,
                 DType dtype = DType::kFloat32);
  /// Standard normal.
  Tensor normal(const Shape& shape, DType dtype = DType::kFloat32);
  /// Uniform from `low` to `high`, both included.
  Tensor integers(const Shape& shape, Index low, Index high, DType dtype = DType::kInt64);
  Index integer(Index low, Index high);

 private:
  double unit();

  std::mt19937_64 engine_;
};

}  // namespace nybble::testing
