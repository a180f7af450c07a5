#pragma once

#include "backends/backend.h"

// The fused kernels that treat each row alone.
namespace nybble::webgpu {

void run(const primitive::Norm& params, Arrays in, Arrays out);
void run(const primitive::NormGradient& params, Arrays in, Arrays out);
void run(const primitive::SwigluGradient& /*params*/, Arrays in, Arrays out);
void run(const primitive::CrossEntropy& params, Arrays in, Arrays out);
void run(const primitive::CrossEntropyGradient& params, Arrays in, Arrays out);
void run(const primitive::Softmax& /*params*/, Arrays in, Arrays out);
void run(const primitive::Rope& params, Arrays in, Arrays out);

}  // namespace nybble::webgpu
