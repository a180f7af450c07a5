#pragma once

#include "backends/backend.h"

// The CPU's kernel for each primitive.
namespace nybble::cpu {

void run(const primitive::Copy& /*params*/, Arrays in, Arrays out);
void run(const primitive::Unary& params, Arrays in, Arrays out);
void run(const primitive::Binary& params, Arrays in, Arrays out);
void run(const primitive::Select& /*params*/, Arrays in, Arrays out);
void run(const primitive::Reduce& params, Arrays in, Arrays out);
void run(const primitive::Scan& params, Arrays in, Arrays out);
void run(const primitive::ArgReduce& params, Arrays in, Arrays out);
void run(const primitive::ArgSort& params, Arrays in, Arrays out);

void run(const primitive::Concatenate& params, Arrays in, Arrays out);
void run(const primitive::Random& params, Arrays /*in*/, Arrays out);
void run(const primitive::Nonzero& /*params*/, Arrays in, Arrays out);
void run(const primitive::WrapIndices& params, Arrays in, Arrays out);
void run(const primitive::Gather& params, Arrays in, Arrays out);
void run(const primitive::Scatter& params, Arrays in, Arrays out);

void run(const primitive::Peak& /*params*/, Arrays in, Arrays out);
void run(const primitive::Quantize& /*params*/, Arrays in, Arrays out);
void run(const primitive::EncodeElements& params, Arrays in, Arrays out);
void run(const primitive::DecodeElements& params, Arrays in, Arrays out);
void run(const primitive::Dequantize& /*params*/, Arrays in, Arrays out);
void run(const primitive::Pack& /*params*/, Arrays in, Arrays out);
void run(const primitive::Unpack& /*params*/, Arrays in, Arrays out);
void run(const primitive::GatherRows& /*params*/, Arrays in, Arrays out);

void run(const primitive::Matmul& /*params*/, Arrays in, Arrays out);
void run(const primitive::Linear& params, Arrays in, Arrays out);
void run(const primitive::LinearTransposed& /*params*/, Arrays in, Arrays out);
void run(const primitive::SegmentedLinear& params, Arrays in, Arrays out);
void run(const primitive::SegmentedOuter& /*params*/, Arrays in, Arrays out);

void run(const primitive::Norm& params, Arrays in, Arrays out);
void run(const primitive::NormGradient& params, Arrays in, Arrays out);
void run(const primitive::SwigluGradient& /*params*/, Arrays in, Arrays out);
void run(const primitive::CrossEntropy& params, Arrays in, Arrays out);
void run(const primitive::CrossEntropyGradient& params, Arrays in, Arrays out);
void run(const primitive::Softmax& /*params*/, Arrays in, Arrays out);
void run(const primitive::Rope& params, Arrays in, Arrays out);
void run(const primitive::CacheAppend& params, Arrays in, Arrays out);
void run(const primitive::Attention& params, Arrays in, Arrays out);
void run(const primitive::CachedAttention& params, Arrays in, Arrays out);
void run(const primitive::AttentionGradients& params, Arrays in, Arrays out);

}  // namespace nybble::cpu
