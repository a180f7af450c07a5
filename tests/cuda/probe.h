#pragma once

#include <cstdint>

#include "cuda/mma_model.h"
#include "nybble/tensor.h"

namespace nybble::cuda {

enum class Instruction : std::uint8_t {
  kFloat16,
  kBFloat16,
  kInt8,
  kInt8Piece,
  kE4M3ByE4M3,
  kE4M3ByE5M2,
  kE5M2ByE4M3,
  kE5M2ByE5M2
};

/// One warp copies uint8 `operands` [2, 16, 32] to shared memory, loads a fragment of each, and
/// multiplies the first by rows 8 to 15 of the second, starting from `start`. It writes a
/// model::Lane for each lane, with float sums, to `lanes`.
void probe(Instruction instruction, const Tensor& operands, int start, const Tensor& lanes);

}  // namespace nybble::cuda
