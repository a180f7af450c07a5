#pragma once

#include "backends/device_arrays.h"

// Quantizing and decoding.
namespace nybble::webgpu {

/// The largest magnitude in each block of plain `x`, which is not empty, as a float32 vector.
Array block_peaks(const Array& x, BlockShape block);

void run(const primitive::Dequantize& /*params*/, Arrays in, Arrays out);
void run(const primitive::GatherRows& /*params*/, Arrays in, Arrays out);
void run(const primitive::Peak& /*params*/, Arrays in, Arrays out);
void run(const primitive::Quantize& params, Arrays in, Arrays out);
void run(const primitive::EncodeElements& params, Arrays in, Arrays out);
void run(const primitive::DecodeElements& params, Arrays in, Arrays out);

}  // namespace nybble::webgpu
