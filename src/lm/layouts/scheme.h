#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "nybble/format.h"

namespace nybble::layouts {

inline constexpr BlockShape kPerTensor{0, 0};
inline constexpr BlockShape kPerRow{1, 0};
inline constexpr BlockShape kNvfp4Block{1, 16};
inline constexpr BlockShape kMxBlock{1, 32};

// The names of a module's tensors.
inline constexpr std::string_view kWeight = "weight";
inline constexpr std::string_view kPacked = "weight_packed";
inline constexpr std::string_view kScale = "weight_scale";
inline constexpr std::string_view kScaleInv = "weight_scale_inv";  ///< It too multiplies.
inline constexpr std::string_view kMultiplier = "weight_scale_2";
inline constexpr std::string_view kDivisor = "weight_global_scale";
inline constexpr std::string_view kZeroPoint = "weight_zero_point";
inline constexpr std::string_view kShape = "weight_shape";

/// The quant_method of a folder whose tensors are as `save` writes them, with every matrix
/// [outputs, inputs].
inline constexpr std::string_view kOwnMethod = "nybble";

enum class ScaleType : std::uint8_t { kFloat, kE4M3, kE8M0 };

/// One way to store a weight: value = (code - zero point) * scale.
struct Scheme {
  Element element;
  BlockShape block;
  ScaleType scale_type = ScaleType::kFloat;
  std::string_view codes = kWeight;
  std::string_view scales = kScale;
  std::string_view tensor_scale{};  ///< kMultiplier, kDivisor or none.
  bool has_zero_points = false;

  /// Whether the codes are raised by half their range and fill int32 words from the lowest bit.
  bool is_in_words() const { return codes == kPacked && element != Element::kE2M1; }
  std::int64_t bits() const {
    return element == Element::kInt4 || element == Element::kE2M1 ? 4 : 8;
  }

  friend bool operator==(const Scheme&, const Scheme&) = default;
};

/// What a checkpoint's settings declare. Its tensors say which module has which scheme: the lists
/// of modules in the settings use one program's names for them, which need not be the file's.
struct Layout {
  std::vector<Scheme> schemes;
  bool rounds_activations = false;  ///< Or the KV cache.
};

}  // namespace nybble::layouts
