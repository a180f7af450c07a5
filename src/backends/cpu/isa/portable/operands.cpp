// Rounding activations and interleaving rows, in loops that a compiler can vectorize.

#include <algorithm>
#include <cmath>

#include "backends/cpu/isa/rounding.h"

namespace nybble::cpu::portable {
namespace {

struct Rounding {
  static std::int32_t peak_bits(const float* x) {
    std::int32_t peak = 0;
    for (Index i = 0; i < kBlock; ++i)
      peak = std::max(peak, std::bit_cast<std::int32_t>(std::abs(x[i])));
    return peak;
  }

  static void round(const float* x, float multiplier, Int8Block& out) {
    int sums[2] = {};
    for (Index i = 0; i < kBlock; ++i) {
      // Adding this rounds to the nearest even integer, and leaves it in the low bits.
      constexpr float kRounder = 0x1.8p23F;
      out.codes[i] =
          static_cast<std::int8_t>(std::bit_cast<std::int32_t>(x[i] * multiplier + kRounder));
      sums[i / 2 % 2] += out.codes[i];
    }
    for (Index i = 0; i < 2; ++i) out.offsets[i] = static_cast<std::int16_t>(-8 * sums[i]);
  }
};

void interleave(ByteRows rows, Index words, std::byte* out, Index stride) {
  for (Index lane = 0; lane < kPanel; ++lane) {
    for (Index word = 0; word < words; ++word) {
      std::memcpy(out + word * stride + lane * 4, rows.data + lane * rows.stride + word * 4, 4);
    }
  }
}

}  // namespace

void install_own_kernels(Kernels& table) {
  table.interleave = interleave;
  table.round_row = round_row<Rounding>;
  table.round_blocks = round_blocks<Rounding>;
}

}  // namespace nybble::cpu::portable
