#pragma once

#include <string_view>

#include "core/integers.h"
#include "core/message.h"
#include "nybble/error.h"
#include "nybble/options.h"
#include "nybble/tensor.h"

namespace nybble {

/// @throws ShapeError if `depth` products of -128 by -128 would overflow int32.
inline void check_int8_depth(std::string_view op, Index depth) {
  constexpr Index kMaxDepth = 131071;
  if (depth > kMaxDepth) {
    throw ShapeError(message(op, ": an int8 sum of ", depth,
                             " terms could overflow int32; the limit is ", kMaxDepth));
  }
}

/// The same for a weight, whose rows are summed in int32 only if each has one scale.
inline void check_int8_depth(std::string_view op, const Tensor& w, Activations activations) {
  if (activations == Activations::kInt8 && w.format() && w.element() == Element::kInt8 &&
      w.block().columns == 0) {
    check_int8_depth(op, w.shape(-1));
  }
}

}  // namespace nybble
