#pragma once

#include <cstdint>

#include "backends/cpu/kernels.h"
#include "core/half.h"

// One step of a packed panel. A lane holds four consecutive bytes of its output's block, so that a
// dot product needs no shuffle and no horizontal sum.
namespace nybble::cpu {

struct Q4Step {
  Float16 scales[kPanel];
  std::uint8_t codes[4][kPanel][4];  ///< Low halves are k = 0 to 15, and high halves 16 to 31.
};

struct Q8Step {
  Float16 scales[kPanel];
  std::int8_t codes[8][kPanel][4];
};

struct Int8Step {
  std::int8_t codes[8][kPanel][4];
};

/// Of any GGUF type: each row's 16-bit numbers, and then the rest of its block.
template <Index kHalves, Index kWords>
struct BlockStep {
  Float16 halves[kHalves][kPanel];
  std::uint32_t words[kWords][kPanel];
};

/// Of codes whose scales lie elsewhere.
template <Index kWords>
struct CodeStep {
  std::uint32_t words[kWords][kPanel];
};

/// FP8 has a byte for each lane, and not four.
struct Fp8Step {
  std::uint8_t codes[kBlock][kPanel];
};

/// Each scale of such a step is a float16 times at most 8 bits, so it has 19 bits at most.
template <class Step>
concept HasHalfScales = requires(Step step) { step.halves; };

template <class Step>
concept HasBlockScales = requires(Step step) { step.scales; };

}  // namespace nybble::cpu
