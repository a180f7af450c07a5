#pragma once

#include "backends/backend.h"

// Arithmetic, reductions, scans and sorting.
namespace nybble::webgpu {

void run(const primitive::Unary& params, Arrays in, Arrays out);
/// Integer division and powers wait for the device, to refuse a bad divisor or exponent, unless
/// the host knows it.
void run(const primitive::Binary& params, Arrays in, Arrays out);
void run(const primitive::Select& /*params*/, Arrays in, Arrays out);

void run(const primitive::Reduce& params, Arrays in, Arrays out);
void run(const primitive::Scan& params, Arrays in, Arrays out);
void run(const primitive::ArgReduce& params, Arrays in, Arrays out);
void run(const primitive::ArgSort& params, Arrays in, Arrays out);

}  // namespace nybble::webgpu
