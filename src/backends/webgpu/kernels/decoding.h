#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "backends/device_arrays.h"

// How any kernel reads a tensor in any format. A kernel is a skeleton that calls these functions,
// and a format is the snippet that defines them.
namespace nybble::webgpu {

class Dispatch;

/// The values that one invocation decodes at a time.
inline constexpr Index kChunk = 32;

/// Makes `x` an input, as rows along its last axis. It is quantized or not, packed or not, and may
/// be strided if it is plain. The shader gets
///
///     fn name_decode(row: u32, chunk: u32) -> array<vec4<f32>, 8>
///
/// with the float32 values from column 32 * chunk on, and zeros past the end of the row.
/// Neighbouring chunks of a packed row lie side by side, and are read 16 bytes at a time, with no
/// loop. Palettes, blocks that 16 does not divide, and plain rows that are strided or unaligned
/// take a loop of 8 iterations. The names in the shader that start with `name_` are taken.
/// Unless it `keeps_subnormals`, the device may flush such scales and values to zero.
void decoded_input(Dispatch& dispatch, std::string_view name, const Array& x,
                   bool keeps_subnormals = false);

/// Whether each chunk of `x` is int8 codes times one scale. Then `decoded_input` also gives
///
///     struct IntegerChunk { codes: array<vec4<u32>, 2>, scale: f32 }
///     fn name_integers(row: u32, chunk: u32) -> IntegerChunk
///
/// with four codes to a word, in the order of their columns, and zeros past the end of the row.
bool has_integer_chunks(const Array& x);

/// For `x` with elements, in a shader that has `params.name_columns`. It gets
///
///     fn name_scale_index(row: u32, column: u32) -> u32
void scale_indices(Dispatch& dispatch, const std::string& name, const Array& x);

}  // namespace nybble::webgpu
