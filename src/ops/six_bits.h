#pragma once

#include <string_view>

#include "core/integers.h"
#include "nybble/tensor.h"

// Between the two forms of FP6 codes: one to a byte, as exchanged, and four to three bytes, as
// stored.
namespace nybble {

/// @throws FormatError, naming `op`, if a code has more than six bits.
Tensor pack_six_bits(std::string_view op, const Tensor& codes);

Tensor unpack_six_bits(const Tensor& bytes, Index columns);

}  // namespace nybble
