#pragma once

#include <cstdint>
#include <optional>

#include "nybble/tensor.h"

// Running results along `axis`, or by default along the flattened tensor. 16-bit floats accumulate
// in float32; integers and bools give int64.
namespace nybble {

Tensor cumsum(const Tensor& x, std::optional<std::int64_t> axis = {});

/// Its derivatives divide by nothing, so they are right at zeros.
Tensor cumprod(const Tensor& x, std::optional<std::int64_t> axis = {});

}  // namespace nybble
