#pragma once

#include <exception>

#include "core/function_ref.h"
#include "nybble/distributed.h"

namespace nybble {

/// Runs `work` on every rank. If it throws on one, the others throw Cancelled, so that none is left
/// waiting.
inline void together(FunctionRef<void()> work) {
  std::exception_ptr failure;
  try {
    work();
  } catch (...) {
    failure = std::current_exception();
  }
  const bool has_failed = distributed::all_reduce(tensor({failure ? 1 : 0})).item<int>() > 0;
  if (failure) std::rethrow_exception(failure);
  if (has_failed) throw Cancelled("another rank has stopped");
}

}  // namespace nybble
