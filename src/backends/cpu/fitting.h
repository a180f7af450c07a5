#pragma once

#include "backends/array.h"

// The encoders that improve on a format's own rule. Each rewrites `y`, which is `x` as that rule
// has quantized it. No result depends on the thread count.
namespace nybble::cpu {

/// Gives each block the scale with the least sum of importance * error^2, in a format that stores
/// elements and scales apart. `importance` has the shape of `x`.
void search_scales(const Array& x, const Array& importance, const Array& y);

/// Lowers e H e^T for the error e of each row, in any format but a palette. `x` and the moments H,
/// which are [K, K], are finite.
///
/// @throws ValueError if H is far from any sum of outer products.
void compensate(const Array& x, const float* moments, const Array& y);

}  // namespace nybble::cpu
