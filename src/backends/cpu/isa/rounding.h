#pragma once

#include <algorithm>

#include "backends/cpu/isa/simd.h"
#include "formats/scale_rules.h"

// Rounding activations to int8, over two steps that each instruction set supplies as `Steps`:
//   static std::int32_t peak_bits(const float* x);   the largest magnitude of a block, as bits
//   static void round(const float* x, float multiplier, Int8Block& out);   all but the scale
// Magnitudes order as their bits do, with NaN on top.
namespace nybble::cpu::NYBBLE_ISA {

template <class Steps>
void round_blocks(const float* x, Index blocks, Int8Block* out) {
  for (Index i = 0; i < blocks; ++i, x += kBlock) {
    const ActivationScale rule(Steps::peak_bits(x));
    Steps::round(x, rule.multiplier, out[i]);
    out[i].scale = rule.scale;
  }
}

template <class Steps>
void round_row(const float* x, Index count, Int8Block* out) {
  const Index whole = count / kBlock;
  float tail[kBlock] = {};
  for (Index i = whole * kBlock; i < count; ++i) tail[i % kBlock] = x[i];
  const auto block = [&](Index i) { return i < whole ? x + i * kBlock : tail; };

  std::int32_t peak = 0;
  for (Index i = 0; i < ceil_div(count, kBlock); ++i) {
    peak = std::max(peak, Steps::peak_bits(block(i)));
  }
  const ActivationScale rule(peak);
  for (Index i = 0; i < ceil_div(count, kBlock); ++i) {
    Steps::round(block(i), rule.multiplier, out[i]);
    out[i].scale = rule.scale;
  }
}

/// Writes blocks unchanged, as steps of a tile's left operand.
inline void place_blocks(const Int8Block* blocks, Index count, std::byte* out) {
  std::memcpy(out, blocks, static_cast<std::size_t>(count) * sizeof *blocks);
}

}  // namespace nybble::cpu::NYBBLE_ISA
