#include "formats/codecs.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/message.h"
#include "nybble/error.h"

namespace nybble {

float finite_peak(std::string_view format, std::span<const float> values) {
  // Magnitudes order as their bits do, with infinity and NaN on top; and this form vectorizes.
  std::int32_t bits = 0;
  for (const float value : values) {
    bits = std::max(bits, std::bit_cast<std::int32_t>(std::abs(value)));
  }
  const auto peak = std::bit_cast<float>(bits);
  if (!std::isfinite(peak)) {
    throw FormatError(message("quantize: the tensor holds ", std::isnan(peak) ? "NaN" : "infinity",
                              "; ", format, " holds only finite values"));
  }
  return peak;
}

}  // namespace nybble
