#pragma once

#include "backends/backend.h"

// The kernels, as code that nvcc does not compile sees them. Each queues its work on
// `current_stream()`.
namespace nybble::cuda {

bool has_decoder(const FormatSpec& format);
/// Whether a weight's values are 8-bit integer levels times a scale, plus an offset, for each 16.
bool has_levels(const Array& weight);
/// Whether they are FP8 codes times a scale for each 32.
bool has_fp8_steps(const Array& x);
/// Whether the kernels that the current GPU runs can multiply FP8 codes.
bool has_fp8_instructions();

Index packed_bytes(const Array& matrix);

void run(const primitive::Copy& params, Arrays in, Arrays out);
void run(const primitive::Concatenate& params, Arrays in, Arrays out);
void run(const primitive::Random& params, Arrays in, Arrays out);

void run(const primitive::Unary& params, Arrays in, Arrays out);
void run(const primitive::Binary& params, Arrays in, Arrays out);
void run(const primitive::Select& params, Arrays in, Arrays out);

void run(const primitive::Reduce& params, Arrays in, Arrays out);
void run(const primitive::ArgReduce& params, Arrays in, Arrays out);
void run(const primitive::Scan& params, Arrays in, Arrays out);
void run(const primitive::ArgSort& params, Arrays in, Arrays out);

void run(const primitive::Nonzero& params, Arrays in, Arrays out);
void run(const primitive::WrapIndices& params, Arrays in, Arrays out);
void run(const primitive::Gather& params, Arrays in, Arrays out);
void run(const primitive::Scatter& params, Arrays in, Arrays out);
void run(const primitive::GatherRows& params, Arrays in, Arrays out);

void run(const primitive::Peak& params, Arrays in, Arrays out);
void run(const primitive::Quantize& params, Arrays in, Arrays out);
void run(const primitive::EncodeElements& params, Arrays in, Arrays out);
void run(const primitive::DecodeElements& params, Arrays in, Arrays out);
void run(const primitive::Dequantize& params, Arrays in, Arrays out);
void run(const primitive::Pack& params, Arrays in, Arrays out);
void run(const primitive::Unpack& params, Arrays in, Arrays out);

void run(const primitive::Matmul& params, Arrays in, Arrays out);
void run(const primitive::Linear& params, Arrays in, Arrays out);
void run(const primitive::LinearTransposed& params, Arrays in, Arrays out);
void run(const primitive::SegmentedLinear& params, Arrays in, Arrays out);
void run(const primitive::SegmentedOuter& params, Arrays in, Arrays out);

void run(const primitive::Norm& params, Arrays in, Arrays out);
void run(const primitive::Softmax& params, Arrays in, Arrays out);
void run(const primitive::CrossEntropy& params, Arrays in, Arrays out);
void run(const primitive::CrossEntropyGradient& params, Arrays in, Arrays out);
void run(const primitive::Rope& params, Arrays in, Arrays out);

void run(const primitive::CacheAppend& params, Arrays in, Arrays out);
void run(const primitive::Attention& params, Arrays in, Arrays out);
void run(const primitive::CachedAttention& params, Arrays in, Arrays out);

}  // namespace nybble::cuda
