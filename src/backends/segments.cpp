#include "backends/segments.h"

#include "core/message.h"
#include "nybble/error.h"

namespace nybble {

std::vector<Segment> read_segments(const Array* indices, const Array& counts, Index experts,
                                   Index rows) {
  std::vector<Segment> segments;
  Index first = 0;
  for (Index i = 0; i < counts.size(); ++i) {
    const Index expert = indices != nullptr ? indices->data<Index>()[i] : i;
    const Index count = counts.data<Index>()[i];
    if (expert < 0) continue;
    if (expert >= experts) {
      throw IndexError(message("segmented_linear: indices[", i, "] is ", expert, ", but w has ",
                               experts, " experts"));
    }
    if (count < 0) {
      throw ValueError(
          message("segmented_linear: counts[", i, "] is ", count, "; expected 0 or more"));
    }
    if (count > rows - first) {
      throw ShapeError(message("segmented_linear: counts[", i, "] is ", count, ", but only ",
                               rows - first, " of the ", rows, " rows of x are left"));
    }
    if (count > 0) segments.push_back({expert, first, count});
    first += count;
  }
  return segments;
}

}  // namespace nybble
