#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>

#include "nybble/tensor.h"

// Reductions add pairwise, in an order that no thread count changes. 16-bit floats are summed in
// float32, and integers and bools in int64. `keepdims` leaves the reduced axes in place, of size 1.
namespace nybble {

/// The axes to reduce: one, a list, or by default all.
class AxisSet {
 public:
  AxisSet() = default;
  AxisSet(std::int64_t axis) : axes_(Axes{axis}) {}
  AxisSet(std::initializer_list<std::int64_t> axes) : axes_(Axes(axes)) {}
  AxisSet(Axes axes) : axes_(std::move(axes)) {}

  /// Nothing stands for all.
  const std::optional<Axes>& axes() const { return axes_; }

 private:
  std::optional<Axes> axes_;
};

Tensor sum(const Tensor& x, const AxisSet& axis = {}, bool keepdims = false);
Tensor prod(const Tensor& x, const AxisSet& axis = {}, bool keepdims = false);
Tensor mean(const Tensor& x, const AxisSet& axis = {}, bool keepdims = false);

/// NaN wins. Ties share the gradient equally.
/// @throws ShapeError if a reduced axis is empty.
Tensor max(const Tensor& x, const AxisSet& axis = {}, bool keepdims = false);
Tensor min(const Tensor& x, const AxisSet& axis = {}, bool keepdims = false);

Tensor all(const Tensor& x, const AxisSet& axis = {}, bool keepdims = false);
Tensor any(const Tensor& x, const AxisSet& axis = {}, bool keepdims = false);

/// The sum of squared deviations from the mean, over the count minus `ddof`.
Tensor var(const Tensor& x, const AxisSet& axis = {}, bool keepdims = false, double ddof = 0);
/// The root of `var`. NumPy calls it std.
Tensor stddev(const Tensor& x, const AxisSet& axis = {}, bool keepdims = false, double ddof = 0);

/// log(sum(exp(x))), without overflow.
Tensor logsumexp(const Tensor& x, const AxisSet& axis = {}, bool keepdims = false);

}  // namespace nybble
