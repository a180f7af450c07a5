#pragma once

#include <string_view>

#include "backends/device_arrays.h"

// Copying, converting and transferring.
namespace nybble::webgpu {

class Dispatch;

/// "float", "int" or "long": what a shader holds a value of `dtype` in, for naming functions.
std::string_view kind_of(DType dtype);

/// Broadcasts and converts plain `x` into `y`. Both may be strided.
/// @throws ValueError for a float that the integers of `y` do not hold.
void copy(const Array& x, const Array& y);

/// `array` is contiguous, and is whole words.
void fill_with_zeros(const Array& array);

/// Runs a shader that defines `fn element(i: u32) -> y_value` for each element of `y`, in row-major
/// order. `y` may be strided, and becomes the output "y".
void run_elementwise(Dispatch& dispatch, const Array& y);

void run(const primitive::Copy& /*params*/, Arrays in, Arrays out);
void run(const primitive::Transfer& /*params*/, Arrays in, Arrays out);
void run(const primitive::Concatenate& params, Arrays in, Arrays out);
void run(const primitive::Random& params, Arrays in, Arrays out);

}  // namespace nybble::webgpu
