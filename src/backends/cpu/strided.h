#pragma once

#include <array>
#include <span>

#include "backends/backend.h"
#include "backends/cpu/convert.h"
#include "core/function_ref.h"

namespace nybble::cpu {

inline constexpr std::size_t kMaxOperands = 4;

/// One evenly spaced run of each operand.
using Runs = std::array<Run<void>, kMaxOperands>;

/// Walks plain `operands` in step, in parallel, and calls `body(runs, count)` on each stretch in
/// which all are evenly spaced. The others are broadcast to the shape of the first.
void for_each_run(Arrays operands, FunctionRef<void(const Runs&, Index)> body);

/// The offset, in elements, of the `index`-th position in row-major order of the first `rank` axes.
inline Index offset_of(const Array& array, Index rank, Index index) {
  Index offset = 0;
  for (Index axis = rank - 1; axis >= 0 && index > 0; --axis) {
    offset += index % array.shape[axis] * array.strides[axis];
    index /= array.shape[axis];
  }
  return offset;
}

}  // namespace nybble::cpu
