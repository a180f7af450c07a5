#pragma once

#include "backends/backend.h"

// Reading and writing at positions that a tensor holds.
namespace nybble::webgpu {}  // namespace nybble::webgpu
