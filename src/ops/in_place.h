#pragma once

#include <cstdint>

#include "tensor/tensor_impl.h"

// What every public operation that writes to a tensor begins and ends with.
namespace nybble {

/// @throws ValueError if `target` is read-only; ContextError if the write would escape the history
/// of the tensor that it views.
void check_target(const Tensor& target);

/// Puts `target` in the context of what was written to it. Nearly always it is there already, and
/// is then only read, so that threads may write to different parts of it.
inline void adopt_context(const Tensor& target, std::uint64_t context) {
  if (context <= target.impl().context) return;
  target.impl().context = context;
}

}  // namespace nybble
