#pragma once

#include "backends/backend.h"

// Reading and writing at positions that a tensor holds.
namespace nybble::webgpu {

void run(const primitive::Nonzero& /*params*/, Arrays in, Arrays out);
void run(const primitive::WrapIndices& params, Arrays in, Arrays out);
void run(const primitive::Gather& params, Arrays in, Arrays out);
void run(const primitive::Scatter& params, Arrays in, Arrays out);

}  // namespace nybble::webgpu
