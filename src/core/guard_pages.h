#pragma once

#include "core/integers.h"

// For tests of the kernels. With NYBBLE_GUARD_PAGES set, a page that faults lies right against each
// block of host memory: by turns at its end and at its start. Unlike AddressSanitizer, that sees
// masked loads and works under emulation.
namespace nybble {

bool uses_guard_pages();

struct GuardedBlock {
  void* mapping;
  Index mapped_bytes;
  void* data;  ///< Aligned to the largest power of two, up to 4096, that divides its size.
};

/// Gives a null mapping if the system has not that much.
GuardedBlock map_guarded(Index bytes);
void unmap_guarded(void* mapping, Index mapped_bytes);

}  // namespace nybble
