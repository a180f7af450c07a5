#pragma once

#include <span>

#include "formats/levels.h"

namespace nybble {

/// The stored scale, of a format without offsets or negative scales, that gives `values` the least
/// sum of weights * error^2. It is that of `given` unless another is clearly better, so also where
/// a value is not finite or all weights are zero.
float search_scale(const LevelSpec& spec, std::span<const float> values,
                   std::span<const float> weights, Coefficient given);

}  // namespace nybble
