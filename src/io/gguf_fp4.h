#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "io/mapped_file.h"
#include "ops/parts.h"

// ggml keeps the scales of MXFP4 and NVFP4 among the codes, orders the nibbles its own way, and
// gives a few bytes other meanings than the standards do.
namespace nybble {

/// The tensor whose one value llama.cpp multiplies the products of NVFP4 tensor `name` by.
std::string gguf_scale_name(std::string_view name);

/// ggml's blocks for `q`, as uint8. Its rows must be whole blocks.
/// @throws FormatError for a scale to which ggml would give another value.
Tensor to_gguf_blocks(const Tensor& q);

/// What code 8 is read as. It is -0 in E2M1, and +0 to ggml.
enum class NegativeZero : std::uint8_t { kKept, kMadePositive };

/// Codes and scales that decode to the float32 values that ggml gives for `blocks`, a part of
/// `file`.
/// @throws FormatError if there are none.
Parts from_gguf_blocks(const MappedFile& file, std::string_view blocks, const Encoding& encoding,
                       const Shape& shape, NegativeZero negative_zero);

}  // namespace nybble
