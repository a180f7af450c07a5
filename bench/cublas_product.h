#pragma once

#include <functional>

#include "nybble/tensor.h"

/// What queues x * w^T with cuBLASLt on CUDA's default stream, for contiguous matrices on "cuda" of
/// one dtype or in fp8_e4m3. Empty for others, or if cuBLASLt is missing or has no such kernel.
std::function<void()> cublas_product(const nybble::Tensor& x, const nybble::Tensor& w);
