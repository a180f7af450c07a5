#pragma once

#include "backends/backend.h"

// Matrix products.
namespace nybble::webgpu {

/// As that of `Backend`.
inline bool has_integer_product(const Array& /*weight*/) { return false; }

}  // namespace nybble::webgpu
