#pragma once

#include "nybble/tensor.h"

namespace nybble {

/// Broadcasts and converts `source` into plain `target`, with none of `assign`'s care: the two must
/// not overlap, and nothing may need recording.
void copy_into(const Tensor& target, const Tensor& source);

}  // namespace nybble
