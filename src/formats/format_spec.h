#pragma once

#include <cstdint>
#include <string_view>

#include "core/integers.h"
#include "nybble/format.h"

namespace nybble {

namespace gguf {
struct BlockCodec;
}

/// How a format arrives at its scales. The first four store elements and scales apart, and share
/// one set of kernels; the others have codecs of their own.
enum class Family : std::uint8_t {
  kFp8,      ///< float32 scales that take the peak to the largest element.
  kMx,       ///< E8M0 scales.
  kNvfp4,    ///< E4M3 scales, stored for each row of a block, under a tensor scale.
  kInteger,  ///< float32 scales, which values are divided by.
  kPalette,
  kGguf,
};

/// The choices that change which codes are written, but not how they are read.
struct EncodeRule {
  bool pow2 = false;
  float eps = 0;
  ScaleRule scale_rule = ScaleRule::kFloor;
  bool hadamard = false;
  bool stochastic = false;
  bool refine = false;

  friend bool operator==(const EncodeRule&, const EncodeRule&) = default;
};

/// A row of the format registry. `element`, `block` and `rule` are defaults.
struct FormatSpec {
  std::string_view name;
  std::string_view description;
  Family family;
  Element element;
  BlockShape block;
  EncodeRule rule{};
  Index index_bits = 0;                     ///< Of a palette.
  const gguf::BlockCodec* codec = nullptr;  ///< Of a GGUF type.
};

}  // namespace nybble
