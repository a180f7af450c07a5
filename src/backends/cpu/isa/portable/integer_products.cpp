// Integer products for any processor, in loops that a compiler can vectorize.

#include <algorithm>
#include <cmath>

#include "backends/cpu/isa/rounding.h"
#include "backends/cpu/isa/tile.h"
#include "backends/cpu/packed_blocks.h"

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

// For int8 without block scales. A block's dot product stays below 2^24, so it is exact in floats.
struct PanelStep {
  float codes[kBlock][kPanel];
};

void expand(const std::byte* packed, Index steps, const OuterScales& /*outer*/, void* panel) {
  const auto* in = reinterpret_cast<const Int8Step*>(packed);
  auto* out = static_cast<PanelStep*>(panel);
  for (Index s = 0; s < steps; ++s) {
    for (Index k = 0; k < kBlock; ++k) {
      for (Index lane = 0; lane < kPanel; ++lane)
        out[s].codes[k][lane] = in[s].codes[k / 4][lane][k % 4];
    }
  }
}

void multiply(const TileWork& work) {
  for (Index s = 0; s < work.steps; ++s) {
    const PanelStep& w = static_cast<const PanelStep*>(work.panels[0])[s];
    for (Index row = 0; row < work.rows; ++row) {
      const Int8Block& a = left_row<Int8Block>(work, row)[s];
      Floats dots[kPanelVectors];
      for (Floats& dot : dots) dot = Floats(0);
      for (Index k = 0; k < kBlock; ++k) {
        const Floats code(static_cast<float>(a.codes[k]));
        for (Index v = 0; v < kPanelVectors; ++v) dots[v] += code * load(w.codes[k] + v * kLanes);
      }
      for (Index v = 0; v < kPanelVectors; ++v) {
        std::int32_t* out = static_cast<std::int32_t*>(work.sums) + row * kStrip + v * kLanes;
        store(out, Vector<std::int32_t>::load_unaligned(out) + xsimd::to_int(dots[v]));
      }
    }
  }
}

constexpr IntegerProduct kProduct = {
    .tile = {.rows = 2,
             .step = kBlock,
             .chunk_steps = 8,
             .row_bytes = sizeof(Int8Block),
             .panel_bytes = sizeof(PanelStep),
             .sum_bytes = 4,
             .multiply = multiply},
    .place_row = place_blocks,
    .expand = expand,
    .has_whole_sums = true,
};

void interleave(ByteRows rows, Index words, std::byte* out, Index stride) {
  for (Index lane = 0; lane < kPanel; ++lane) {
    for (Index word = 0; word < words; ++word) {
      std::memcpy(out + word * stride + lane * 4, rows.data + lane * rows.stride + word * 4, 4);
    }
  }
}

}  // namespace

void install_integer_products(Kernels& table) {
  table.interleave = interleave;
  table.round_row = round_row<Rounding>;
  table.round_blocks = round_blocks<Rounding>;
  table.int8.integer = kProduct;
}

}  // namespace nybble::cpu::portable
