#include "support/compare.h"

#include <algorithm>
#include <cmath>
#include <iomanip>

#include "core/message.h"

namespace nybble::testing {
namespace {

using ::testing::AssertionFailure;
using ::testing::AssertionSuccess;

AssertionResult same_shape(const Values& got, const Values& want) {
  if (got.shape && want.shape && *got.shape != *want.shape) {
    return AssertionFailure() << "got shape " << *got.shape << ", want " << *want.shape;
  }
  if (got.size() != want.size()) {
    return AssertionFailure() << "got " << got.size() << " values, want " << want.size();
  }
  return AssertionSuccess();
}

std::string show(const Values& values, Index i) {
  const auto digits = std::setprecision(17);
  return values.imag.empty() ? message(digits, values.real[i]) : message(digits, values[i]);
}

std::string describe(const Values& got, const Values& want, Index i) {
  const Shape shape = got.shape.value_or(Shape{got.size()});
  Shape position = shape;
  for (Index axis = shape.size() - 1, rest = i; axis >= 0; rest /= shape[axis--]) {
    position[axis] = rest % shape[axis];
  }
  return message("at ", position, " of ", shape, ": got ", show(got, i), ", want ", show(want, i));
}

double distance(const Values& got, const Values& want, Index i) {
  return got[i] == want[i] ? 0 : std::abs(got[i] - want[i]);
}

template <class Bound>
AssertionResult each_within(const Values& got, const Values& want, const Bound& bound) {
  if (AssertionResult shapes = same_shape(got, want); !shapes) return shapes;
  for (Index i = 0; i < got.size(); ++i) {
    const double error = distance(got, want, i);
    if (error != 0 && !(std::isfinite(error) && error <= bound(i))) {
      return AssertionFailure() << describe(got, want, i) << " within " << bound(i);
    }
  }
  return AssertionSuccess();
}

// Widening to float64 keeps every other bit pattern apart.
bool identical(double a, double b) {
  return std::isnan(a) ? std::isnan(b) : a == b && std::signbit(a) == std::signbit(b);
}

}  // namespace

AssertionResult same_bits(const Tensor& got, const Tensor& want) {
  if (got.dtype() != want.dtype()) {
    return AssertionFailure() << "got " << got.dtype() << ", want " << want.dtype();
  }
  const Values a(got);
  const Values b(want);
  if (AssertionResult shapes = same_shape(a, b); !shapes) return shapes;
  for (Index i = 0; i < a.size(); ++i) {
    if (!identical(a[i].real(), b[i].real()) || !identical(a[i].imag(), b[i].imag())) {
      return AssertionFailure() << describe(a, b, i);
    }
  }
  if (got.dtype() == DType::kInt64) {
    const std::vector<Index> wide = got.to_vector<Index>();
    const std::vector<Index> wanted = want.to_vector<Index>();
    if (const auto [x, y] = std::ranges::mismatch(wide, wanted); x != wide.end()) {
      return AssertionFailure() << "at " << x - wide.begin() << ": got " << *x << ", want " << *y;
    }
  }
  return AssertionSuccess();
}

AssertionResult exact(const Values& got, const Values& want) { return within_abs(got, want, 0); }

AssertionResult within_abs(const Values& got, const Values& want, double tolerance) {
  return each_within(got, want, [tolerance](Index) { return tolerance; });
}

AssertionResult within_rel(const Values& got, const Values& want, double tolerance) {
  return each_within(got, want, [&](Index i) {
    return tolerance * std::max({1.0, std::abs(got[i]), std::abs(want[i])});
  });
}

AssertionResult within_ulp(const Values& got, const Values& want, double ulps) {
  return each_within(got, want, [&](Index i) {
    return std::max(1.2e-7, ulps * std::exp2(std::logb(std::abs(want[i])) - 23));
  });
}

AssertionResult within(const Values& got, const Values& want, const std::vector<double>& bounds) {
  return each_within(got, want, [&](Index i) { return bounds.at(i); });
}

AssertionResult within_l2(const Values& got, const Values& want, double tolerance) {
  if (AssertionResult shapes = same_shape(got, want); !shapes) return shapes;
  double error = 0;
  double norm = 0;
  Index worst = 0;
  for (Index i = 0; i < got.size(); ++i) {
    const double gap = distance(got, want, i);
    if (!std::isfinite(gap)) return AssertionFailure() << describe(got, want, i);
    if (gap > distance(got, want, worst)) worst = i;
    error += gap * gap;
    if (std::isfinite(std::norm(want[i]))) norm += std::norm(want[i]);
  }
  if (norm == 0) return within_abs(got, want, tolerance);
  const double relative = std::sqrt(error / norm);
  if (relative <= tolerance) return AssertionSuccess();
  return AssertionFailure() << "relative L2 error " << relative << " passes " << tolerance
                            << "; worst " << describe(got, want, worst);
}

AssertionResult tight(const Tensor& got, const Values& want) {
  switch (got.dtype()) {
    case DType::kFloat16:
      return within_l2(got, want, 2e-3);
    case DType::kBFloat16:
      return within_l2(got, want, 1e-2);
    case DType::kFloat32:
    case DType::kComplex64:
      return within_l2(got, want, 1e-5);
    case DType::kFloat64:
    case DType::kComplex128:
      return within_l2(got, want, 1e-13);
    default:
      return exact(got, want);
  }
}

double unit_roundoff(DType dtype) {
  switch (dtype) {
    case DType::kFloat16:
      return 0x1p-11;
    case DType::kBFloat16:
      return 0x1p-8;
    case DType::kFloat32:
    case DType::kComplex64:
      return 0x1p-24;
    default:
      return 0x1p-53;
  }
}

}  // namespace nybble::testing
