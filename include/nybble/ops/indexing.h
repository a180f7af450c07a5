#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <variant>
#include <vector>

#include "nybble/operand.h"

// NumPy's indexing. `x[{1, Slice{2, 8, 2}, kEllipsis, kNewAxis, rows}]` is NumPy's
// `x[1, 2:8:2, ..., None, rows]`.
//
// Without a tensor among the subscripts the result is a view, and with one it is a copy. Negative
// indices count from the end, and one outside its axis is an IndexError.
namespace nybble {

/// Python's start:stop:step. The ends are clamped to the axis, and `Slice{}` is all of it.
struct Slice {
  std::optional<std::int64_t> start;
  std::optional<std::int64_t> stop;
  std::int64_t step = 1;
};

/// Stands for every axis that no other subscript takes.
struct Ellipsis {};
inline constexpr Ellipsis kEllipsis;

/// Adds an axis of size 1.
struct NewAxis {};
inline constexpr NewAxis kNewAxis;

/// One entry between the brackets. A tensor holds integer indices or a bool mask.
class Subscript {
 public:
  using Value = std::variant<std::int64_t, Slice, Ellipsis, NewAxis, Tensor>;

  template <std::integral T>
    requires(!std::same_as<T, bool>)
  Subscript(T position) : value_(static_cast<std::int64_t>(position)) {}
  Subscript(Slice slice) : value_(slice) {}
  Subscript(Ellipsis ellipsis) : value_(ellipsis) {}
  Subscript(NewAxis axis) : value_(axis) {}
  Subscript(Tensor indices) : value_(std::move(indices)) {}

  const Value& value() const { return value_; }

 private:
  Value value_;
};

/// NumPy's `target[subscripts] = value`, by the rules of nybble/ops/in_place.h. Where an element is
/// named several times, the last value stays, and only that one gets a gradient.
///
/// @throws ValueError for a quantized target, unless the subscripts give a quantized view.
void assign(const Tensor& target, const std::vector<Subscript>& subscripts, const Operand& value);

/// The positions `indices` along `axis`, or by default of the flattened tensor. The axes of
/// `indices` take the place of that axis.
Tensor take(const Tensor& x, const Tensor& indices, std::optional<std::int64_t> axis = {});

/// For each line of `x` along `axis`, the positions that the same line of `indices` holds. The two
/// have the same rank, and their other axes broadcast.
Tensor take_along_axis(const Tensor& x, const Tensor& indices, std::int64_t axis = -1);

/// For each axis, the int64 indices of the elements that are not zero, in row-major order.
/// @throws ShapeError for a scalar.
std::vector<Tensor> nonzero(const Tensor& x);

}  // namespace nybble
