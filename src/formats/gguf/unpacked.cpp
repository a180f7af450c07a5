#include "formats/gguf/unpacked.h"

#include "core/message.h"
#include "nybble/error.h"

namespace nybble::gguf {

void throw_scale_overflow(std::string_view format) {
  throw FormatError(message("quantize: the tensor has values so large that they overflow the ",
                            "float16 scale of ", format, "; rescale it or use int8"));
}

float signed_peak(std::span<const float> values) {
  float peak = 0;
  for (const float value : values) {
    if (std::abs(value) > std::abs(peak) || std::isnan(value)) peak = value;
  }
  return peak;
}

void round_to_scales(const SuperType& type, std::span<const float> x, SuperBlock& block) {
  for (std::size_t j = 0; j < type.parts(); ++j) {
    const float step = block.step(j);
    const float depth = block.depth(j);
    if (step == 0) continue;
    const std::size_t first = j * type.part_size;
    write_codes(x.subspan(first, type.part_size), &block.codes[first],
                [&](Floats value) { return type.levels.nearest_code((value + depth) / step); });
  }
}

}  // namespace nybble::gguf
