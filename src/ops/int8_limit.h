#pragma once

#include <string_view>

#include "core/integers.h"
#include "core/message.h"
#include "nybble/error.h"

namespace nybble {

/// @throws ShapeError if `depth` products of -128 by -128 would overflow int32.
inline void check_int8_depth(std::string_view op, Index depth) {
  constexpr Index kMaxDepth = 131071;
  if (depth > kMaxDepth) {
    throw ShapeError(message(op, ": an int8 sum of ", depth,
                             " terms could overflow int32; the limit is ", kMaxDepth));
  }
}

}  // namespace nybble
