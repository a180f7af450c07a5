#include <array>

#include "backends/cpu/run.h"

namespace nybble::cpu {

void run(const primitive::Concatenate& params, Arrays in, Arrays out) {
  Array place = *out[0];
  for (const Array* part : in) {
    place.shape = part->shape;
    if (part->size() > 0) run(primitive::Copy{}, {&part, 1}, std::array<const Array*, 1>{&place});
    place.offset += part->shape[params.axis] * place.strides[params.axis] * itemsize(place.dtype);
  }
}

}  // namespace nybble::cpu
