#include "formats/gguf/blocks.h"

#include "core/message.h"
#include "nybble/error.h"

namespace nybble::gguf {

Float16 narrow_scale(std::string_view format, float scale) {
  const Float16 narrow(scale);
  if (!std::isfinite(static_cast<float>(narrow))) {
    throw FormatError(message("quantize: the tensor has values so large that they overflow the ",
                              "float16 scale of ", format, "; rescale it or use int8"));
  }
  return narrow;
}

float signed_peak(std::span<const float> values) {
  float peak = 0;
  for (const float value : values) {
    if (std::abs(value) > std::abs(peak) || std::isnan(value)) peak = value;
  }
  return peak;
}

}  // namespace nybble::gguf
