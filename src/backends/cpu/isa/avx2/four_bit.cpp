// Q4_0 weights times int8 activations.
//
// Method:   Codes are used as stored, 0 to 15, and each sum starts from the block's offsets, which
//           stand for the missing -8. A 16-bit lane then adds 16 products of at most 8 * 127, so a
//           whole block needs one widening, one conversion and one FMA.
// Numerics: Dot products are exact. Blocks add in float32 in the order of K.

#include "backends/cpu/isa/avx2/integers.h"
#include "backends/cpu/isa/rounding.h"

namespace nybble::cpu::avx2 {
namespace {

constexpr Index kTileRows = 4;
constexpr Index kGroups = kBlock / 4;

struct PanelStep {
  __m256i codes[kGroups][kHalves];
  __m256 scales[kHalves];
};

__m256i low_codes(__m256i bytes) { return _mm256_and_si256(bytes, _mm256_set1_epi8(15)); }
__m256i high_codes(__m256i bytes) { return low_codes(_mm256_srli_epi16(bytes, 4)); }

// `sums` plus the 16-bit pair products of `weights` and `activations`. In assembly, because GCC 12
// reorders the additions of a block into a tree that does not fit the registers.
__m256i multiply_add(__m256i sums, __m256i weights, __m256i activations) {
  __m256i products;
  asm volatile("vpmaddubsw %3, %2, %1\n\tvpaddw %1, %0, %0"
               : "+x"(sums), "=&x"(products)
               : "x"(weights), "x"(activations));
  return sums;
}

void expand(const std::byte* packed, Index steps, const OuterScales& /*outer*/, void* panel) {
  const auto* in = reinterpret_cast<const Q4Step*>(packed);
  for (auto* out = static_cast<PanelStep*>(panel); steps > 0; --steps, ++in, ++out) {
    prefetch<2>(in, 16 * sizeof *in, sizeof *in);
    for (Index half = 0; half < kHalves; ++half) {
      out->scales[half] = load(in->scales + half * kLanes);
      for (Index group = 0; group < kGroups / 2; ++group) {
        const __m256i bytes = load_bytes(in->codes[group][half * kLanes]);
        out->codes[group][half] = low_codes(bytes);
        out->codes[group + kGroups / 2][half] = high_codes(bytes);
      }
    }
  }
}

template <Index kRows>
void multiply_rows(ByteRows left, const PanelStep* w, Index steps, float* sums) {
  const auto a = [&](Index r) -> auto& {
    return *reinterpret_cast<const Int8Block*>(left.data + r * left.stride);
  };
  for (; steps > 0; --steps, ++w, left.data += sizeof(Int8Block)) {
    fetch_next_rows<kRows>(left, sizeof(Int8Block));
    __m256i dots[kRows][kHalves];
    NYBBLE_UNROLL
    for (Index r = 0; r < kRows; ++r) dots[r][0] = dots[r][1] = broadcast_word(a(r).offsets);
    NYBBLE_UNROLL
    for (Index group = 0; group < kGroups; ++group) {
      const __m256i low = w->codes[group][0];
      const __m256i high = w->codes[group][1];
      NYBBLE_UNROLL
      for (Index r = 0; r < kRows; ++r) {
        const __m256i activations = broadcast_word(a(r).codes + 4 * group);
        dots[r][0] = multiply_add(dots[r][0], low, activations);
        dots[r][1] = multiply_add(dots[r][1], high, activations);
      }
    }
    NYBBLE_UNROLL
    for (Index i = 0; i < kRows * kHalves; ++i) {
      const Index r = i / kHalves;
      const Index half = i % kHalves;
      float* out = sums + r * kStrip + half * kLanes;
      store<float>(out,
                   add_block(load(out), add_pairs(dots[r][half]), w->scales[half], a(r).scale));
    }
    keep_order();
  }
}

void multiply(const TileWork& work) {
  with_constant<kTileRows>(work.rows, [&]<Index kRows>() {
    multiply_rows<kRows>(work.left, static_cast<const PanelStep*>(work.panels[0]), work.steps,
                         static_cast<float*>(work.sums));
  });
}

void stream(const void* row, const PanelRun& panels, void* sums) {
  stream_panels<Q4Step>(row, panels, sums, [](const Q4Step& w, Index half, const Int8Block& a) {
    __m256i dots = broadcast_word(a.offsets);
    NYBBLE_UNROLL
    for (Index group = 0; group < kGroups / 2; ++group) {
      const __m256i bytes = load_bytes(w.codes[group][half * kLanes]);
      dots = multiply_add(dots, low_codes(bytes), broadcast_word(a.codes + 4 * group));
      dots =
          multiply_add(dots, high_codes(bytes), broadcast_word(a.codes + 4 * group + kBlock / 2));
    }
    return add_pairs(dots);
  });
}

}  // namespace

IntegerProduct q4_0_product() {
  return {.tile = {.rows = kTileRows,
                   .step = kBlock,
                   .chunk_steps = 32,
                   .row_bytes = sizeof(Int8Block),
                   .panel_bytes = sizeof(PanelStep),
                   .sum_bytes = sizeof(float),
                   .multiply = multiply},
          .place_row = place_blocks,
          .expand = expand,
          .stream = stream};
}

}  // namespace nybble::cpu::avx2
