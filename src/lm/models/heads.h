#pragma once

#include "core/integers.h"
#include "nybble/ops/shape.h"

namespace nybble {

/// [B, S, H * D] as [B, S, H, D].
inline Tensor split_heads(const Tensor& x, Index head_size) {
  return reshape(x, {x.shape(0), x.shape(1), x.shape(2) / head_size, head_size});
}

/// [B, S, H, D] as [B, S, H * D].
inline Tensor merge_heads(const Tensor& x) {
  return reshape(x, {x.shape(0), x.shape(1), x.shape(2) * x.shape(3)});
}

/// The last `count` positions of `x` [B, S, ...].
inline Tensor last_positions(const Tensor& x, Index count) {
  return count == x.shape(1) ? x : slice(x, 1, x.shape(1) - count, x.shape(1));
}

}  // namespace nybble
