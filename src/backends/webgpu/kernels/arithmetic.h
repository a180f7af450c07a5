#pragma once

#include <string_view>

#include "backends/webgpu/dispatch.h"

// Finds the functions of shaders/arithmetic/.
namespace nybble::webgpu {

/// A launch of `shader` in which OPERATION is the function that applies `op` to values of `dtype`.
Dispatch with_operation(std::string_view shader, primitive::UnaryOp op, DType dtype);
Dispatch with_operation(std::string_view shader, primitive::BinaryOp op, DType dtype);

}  // namespace nybble::webgpu
