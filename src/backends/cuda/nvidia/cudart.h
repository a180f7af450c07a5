#pragma once

#include <cuda_runtime_api.h>

#include "backends/cuda/driver.h"

namespace nybble::cuda::driver {

struct Stream {
  cudaStream_t handle = nullptr;
  cudaMemPool_t pool = nullptr;
};

/// @throws DeviceError, or MemoryError, that names what it was `doing`.
void check(cudaError_t status, const char* doing);

}  // namespace nybble::cuda::driver
