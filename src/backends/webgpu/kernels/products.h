#pragma once

#include "backends/backend.h"

// Matrix products.
namespace nybble::webgpu {

/// As that of `Backend`.
bool has_integer_product(const Array& weight);

void run(const primitive::Matmul& /*params*/, Arrays in, Arrays out);
void run(const primitive::Linear& params, Arrays in, Arrays out);
void run(const primitive::LinearTransposed& /*params*/, Arrays in, Arrays out);
void run(const primitive::SegmentedLinear& params, Arrays in, Arrays out);
void run(const primitive::SegmentedOuter& /*params*/, Arrays in, Arrays out);

}  // namespace nybble::webgpu
