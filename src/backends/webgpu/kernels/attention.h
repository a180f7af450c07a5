#pragma once

#include "backends/backend.h"

// Attention, and its cache.
namespace nybble::webgpu {

void run(const primitive::Attention& params, Arrays in, Arrays out);
void run(const primitive::CachedAttention& params, Arrays in, Arrays out);
void run(const primitive::CacheAppend& params, Arrays in, Arrays out);
void run(const primitive::AttentionGradients& params, Arrays in, Arrays out);

}  // namespace nybble::webgpu
