#pragma once

#include "backends/backend.h"

// The fused kernels that treat each row alone.
namespace nybble::webgpu {}  // namespace nybble::webgpu
