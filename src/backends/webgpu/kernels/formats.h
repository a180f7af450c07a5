#pragma once

#include "backends/backend.h"

// Quantizing and decoding.
namespace nybble::webgpu {}  // namespace nybble::webgpu
