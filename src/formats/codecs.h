#pragma once

#include <span>
#include <string_view>

#include "formats/format_spec.h"

namespace nybble {

extern const Codec kQ4Codec;
extern const Codec kQ8Codec;
extern const Codec kInt8Codec;

/// The largest magnitude among `values`.
/// @throws FormatError, naming `format`, if one is infinite or NaN.
float finite_peak(std::string_view format, std::span<const float> values);

}  // namespace nybble
