#pragma once

#include <cstddef>

#include "core/integers.h"
#include "nybble/dtype.h"

namespace nybble::cpu {

/// Evenly spaced elements.
template <class Byte>
struct Run {
  Byte* data;
  DType dtype;
  Index stride = 1;  ///< In elements.
};

/// Copies `count` elements, converting them.
/// @throws ValueError if a float that is not finite or not in range becomes an integer.
void convert(Run<const void> from, Run<void> to, Index count);

}  // namespace nybble::cpu
