#pragma once

#include <span>

#include "nybble/dtype.h"

namespace nybble {

/// ccv's rule for finite `values` whose largest magnitude is `peak`: alternates between rounding to
/// integers within +-`limit` and a least-squares scale. Writes the integers of the best trial to
/// `levels`, which may be `values`, and returns its scale, which `dtype` holds exactly.
float refine_scale(std::span<const float> values, float peak, float limit, DType dtype,
                   float* levels);

}  // namespace nybble
