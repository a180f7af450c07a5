#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "nybble/operand.h"
#include "nybble/ops/reduce.h"

// Operations that lay elements out anew. Each result is plain, and has storage of its own.
namespace nybble {

/// Joins tensors along an axis that they have, in the dtype that they promote to.
/// @throws ShapeError if there are none, or their other axes differ.
Tensor concatenate(const std::vector<Tensor>& tensors, std::int64_t axis = 0);

/// Joins tensors of one shape along a new axis.
Tensor stack(const std::vector<Tensor>& tensors, std::int64_t axis = 0);

/// Repeats the whole of `x`, `counts[i]` times along axis i. If the ranks differ, the shorter of
/// the two gets leading ones.
Tensor tile(const Tensor& x, const Shape& counts);

/// Repeats each position along `axis`, or by default each element of the flattened tensor.
Tensor repeat(const Tensor& x, std::int64_t count, std::optional<std::int64_t> axis = {});
/// As above, with one integer count for each position.
Tensor repeat(const Tensor& x, const Tensor& counts, std::optional<std::int64_t> axis = {});

/// Moves elements `shift` places up the given axes, or by default in row-major order. Those that
/// leave at the end come back at the start.
Tensor roll(const Tensor& x, std::int64_t shift, const AxisSet& axis = {});
/// As above, with a shift for each axis. An axis may be given several times.
Tensor roll(const Tensor& x, const Shape& shifts, const Axes& axes);

/// What `pad` adds to one axis. A negative edge crops.
struct Padding {
  std::int64_t low = 0;
  std::int64_t high = 0;
  std::int64_t interior = 0;  ///< Between each two neighbours.
};

/// Surrounds `x` with `value`, a number or a scalar tensor, or by default with zero. An axis of
/// size n gets the size low + high + n + max(n - 1, 0) * interior.
///
/// @throws ShapeError unless there is one padding for each axis, or if a size or an interior is
/// negative.
Tensor pad(const Tensor& x, const std::vector<Padding>& paddings,
           const std::optional<Operand>& value = {});

}  // namespace nybble
