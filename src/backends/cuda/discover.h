#pragma once

#include "backends/backend.h"

namespace nybble::cuda {

/// A back end for each GPU that the kernels were compiled for, in CUDA's order.
const Discovery& discover();

}  // namespace nybble::cuda
