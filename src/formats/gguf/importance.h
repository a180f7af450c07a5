#pragma once

#include <span>

#include "formats/gguf/unpacked.h"

// Given blocks quantized without importance, these search for scales that lower the sum of
// importance * error^2. Candidates are judged as they would be stored, so none that overflows wins
// and the sum never grows. Only the ratios of a block's weights matter; if all are 0, it stays.
namespace nybble::gguf {

/// Takes up to kLanes blocks.
void improve(const SmallType& type, std::span<const float> x, std::span<const float> importance,
             std::span<SmallBlock> blocks);

void improve(const SuperType& type, std::span<const float> x, std::span<const float> importance,
             SuperBlock& block);

}  // namespace nybble::gguf
