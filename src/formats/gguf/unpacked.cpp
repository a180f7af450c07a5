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

void read_scalings(const SmallType& /*type*/, const SmallBlock& block, Scaling* scalings) {
  *scalings = {{static_cast<float>(block.scale)}, {static_cast<float>(block.offset)}};
}

void read_scalings(const SuperType& type, const SuperBlock& block, Scaling* scalings) {
  for (std::size_t j = 0; j < type.parts(); ++j) {
    scalings[j] = {{block.scales[j], static_cast<float>(block.d)},
                   {block.mins[j], -static_cast<float>(block.dmin)}};
  }
}

SmallBlock block_of(const SmallType& type, const Scaling* scalings, std::span<const float> levels) {
  SmallBlock block{Float16(scalings->scale.stored), Float16(scalings->offset.stored)};
  write_codes(levels, block.codes.data(), [&](Floats x) { return type.levels.nearest_code(x); });
  return block;
}

SuperBlock block_of(const SuperType& type, const Scaling* scalings, std::span<const float> levels) {
  SuperBlock block{};
  block.d = Float16(scalings->scale.unit);
  block.dmin = Float16(-scalings->offset.unit);
  for (std::size_t j = 0; j < type.parts(); ++j) {
    block.scales[j] = scalings[j].scale.stored;
    block.mins[j] = scalings[j].offset.stored;
  }
  write_codes(levels, block.codes.data(), [&](Floats x) { return type.levels.nearest_code(x); });
  return block;
}

}  // namespace nybble::gguf
