#pragma once

#include "core/function_ref.h"
#include "core/integers.h"
#include "nybble/tensor.h"

namespace nybble {

/// The rows of `x` at `positions` [M]. Unlike `take`, it never waits for a device to check them.
Tensor rows_at(const Tensor& x, const Tensor& positions);

/// Multiplies rows that are sorted by expert, `counts` [E] to each.
using RunExperts = FunctionRef<Tensor(const Tensor& rows, const Tensor& counts)>;

/// Sends each of `tokens` [T, D] to the `chosen` experts with its highest `scores` [T, E], and adds
/// their results. With `normalizes`, the chosen ones' shares sum to one. What a token gets depends
/// on no other token.
Tensor route_to_experts(const Tensor& tokens, const Tensor& scores, Index chosen, bool normalizes,
                        RunExperts run);

}  // namespace nybble
