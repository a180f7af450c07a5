#pragma once

#include <cstdint>

#include "backends/webgpu/library.h"
#include "core/integers.h"

namespace nybble::webgpu {

/// Device memory that fits in one binding.
struct Page {
  Owned<WGPUBuffer> buffer;
  Index bytes = 0;
  std::uint64_t last_batch = 0;  ///< The latest whose commands use it.
};

}  // namespace nybble::webgpu
