#pragma once

#include <algorithm>
#include <string_view>

#include "formats/format_spec.h"

namespace nybble::webgpu {

/// What the host must know of a function in shaders/decoding/gguf_types.wgsl.
struct GgufType {
  std::string_view name;
  bool starts_with_rest;  ///< See packing.h.
  bool has_offsets;
  Index values_per_scale;
};

inline constexpr GgufType kGgufTypes[] = {
    {"q4_0", true, false, 32},  {"q4_1", true, true, 32},    {"q5_0", true, false, 32},
    {"q5_1", true, true, 32},   {"q8_0", true, false, 32},   {"q2_k", false, true, 16},
    {"q3_k", false, false, 16}, {"q4_k", false, true, 32},   {"q5_k", false, true, 32},
    {"q6_k", false, false, 16}, {"iq4_nl", true, false, 32}, {"iq4_xs", true, false, 32},
};

inline const GgufType& gguf_type(const FormatSpec& format) {
  return *std::ranges::find(kGgufTypes, format.name, &GgufType::name);
}

}  // namespace nybble::webgpu
