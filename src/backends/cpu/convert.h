#pragma once

#include <cstdint>
#include <type_traits>

#include "core/integers.h"
#include "nybble/dtype.h"

namespace nybble::cpu {

/// What an element is read as: a bool from a file or a caller may be any byte.
template <class T>
using Stored = std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T>;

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
