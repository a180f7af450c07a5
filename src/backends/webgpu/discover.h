#pragma once

#include "backends/backend.h"

namespace nybble::webgpu {

/// A back end for each adapter that wgpu-native finds. Each opens its device at first use.
const Discovery& discover();

}  // namespace nybble::webgpu
