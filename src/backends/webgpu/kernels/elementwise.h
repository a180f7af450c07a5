#pragma once

#include "backends/backend.h"

// Arithmetic, reductions, scans and sorting.
namespace nybble::webgpu {}  // namespace nybble::webgpu
