#pragma once

#include <vector>

#include "backends/array.h"

namespace nybble {

/// A run of rows that one expert's weight multiplies.
struct Segment {
  Index expert;
  Index first;
  Index rows;
};

/// The segments that have rows, from the int64 operands of `segmented_linear`, on the CPU.
/// Without `indices`, the experts come in order.
/// @throws IndexError, ValueError or ShapeError if they do not fit `experts` and `rows`.
std::vector<Segment> read_segments(const Array* indices, const Array& counts, Index experts,
                                   Index rows);

}  // namespace nybble
