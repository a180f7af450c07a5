#pragma once

#include "backends/backend.h"

// Attention, and its cache.
namespace nybble::webgpu {}  // namespace nybble::webgpu
