// The kernels that turn indices and masks into positions.

#include <algorithm>

#include "backends/cpu/run.h"
#include "core/message.h"
#include "core/parallel.h"
#include "nybble/error.h"

namespace nybble::cpu {

void run(const primitive::WrapIndices& params, Arrays in, Arrays out) {
  const auto* indices = in[0]->data<const Index>();
  auto* positions = out[0]->data<Index>();
  const Index size = params.size;
  parallel_ranges(in[0]->size(), 1, [&](Index begin, Index end) {
    for (Index i = begin; i < end; ++i) {
      const Index index = indices[i];
      if (index < -size || index >= size) {
        throw IndexError(message(params.op, ": index ", index, " is outside axis ", params.axis,
                                 " of size ", size, "; expected -size <= index < size"));
      }
      positions[i] = index < 0 ? index + size : index;
    }
  });
}

void run(const primitive::Nonzero& /*params*/, Arrays in, Arrays out) {
  const auto* mask = in[0]->data<const std::uint8_t>();
  auto* positions = out[0]->data<Index>();
  const Index size = in[0]->size();
  const Index count = out[0]->size();
  Index found = 0;
  for (Index i = 0; i < size && found < count; ++i) {
    positions[found] = i;  // Kept only if it counts, which spares a branch that would mispredict.
    found += mask[i] != 0 ? 1 : 0;
  }
  // The mask may be the caller's memory, and have changed since it was counted.
  std::fill(positions + found, positions + count, 0);
}

}  // namespace nybble::cpu
