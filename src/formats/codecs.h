#pragma once

#include <span>
#include <string_view>

#include "formats/format_spec.h"

namespace nybble {

extern const Codec kInt8Codec;

namespace gguf {
extern const Codec kQ4_0, kQ4_1, kQ5_0, kQ5_1, kQ8_0, kQ2_K, kQ3_K, kQ4_K, kQ5_K, kQ6_K, kIq4Nl,
    kIq4Xs;
}

/// The largest magnitude among `values`.
/// @throws FormatError, naming `format`, if one is infinite or NaN.
float finite_peak(std::string_view format, std::span<const float> values);

}  // namespace nybble
