#pragma once

#include <cstdint>

#include "core/integers.h"

namespace nybble::webgpu {

/// What the back end keeps within. The adapter's own limits lower these.
struct Limits {
  Index page_bytes = Index{1} << 30;  ///< Of one binding. A power of two.
  Index bindings = 64;                ///< Pages that one kernel sees.
  Index workgroups = 65535;           ///< Along one side of a grid.
  Index memory_bytes = INT64_MAX;     ///< Of all pages together.
};

}  // namespace nybble::webgpu
