#pragma once

#include <immintrin.h>

#include "backends/cpu/isa/tile.h"
#include "backends/cpu/packed_blocks.h"

namespace nybble::cpu::avx2 {

IntegerProduct q4_0_product();
IntegerProduct q8_0_product();
IntegerProduct int8_product();
void install_plain_rows(Kernels& table);

/// A panel is two vectors wide.
inline constexpr Index kHalves = 2;

inline __m256i load_bytes(const void* from) {
  return _mm256_loadu_si256(static_cast<const __m256i*>(from));
}

inline void store_bytes(void* to, __m256i bytes) {
  _mm256_storeu_si256(static_cast<__m256i*>(to), bytes);
}

/// Four bytes, in every lane.
inline __m256i broadcast_word(const void* from) {
  std::int32_t word = 0;
  std::memcpy(&word, from, sizeof word);
  return _mm256_set1_epi32(word);
}

/// Adds each lane's two 16-bit sums into 32 bits.
inline __m256i add_pairs(__m256i sums) { return _mm256_madd_epi16(sums, _mm256_set1_epi16(1)); }

/// The one way in which a block's exact dot products join their sums.
inline __m256 add_block(__m256 sums, __m256i dots, __m256 weight_scales, float row_scale) {
  return _mm256_fmadd_ps(_mm256_cvtepi32_ps(dots),
                         _mm256_mul_ps(weight_scales, _mm256_set1_ps(row_scale)), sums);
}

/// Asks for the same step of the next tile's rows, which are too short to be fetched unasked.
template <Index kRows>
[[gnu::always_inline]] inline void fetch_next_rows(ByteRows left, Index step_bytes) {
  NYBBLE_UNROLL
  for (Index row = kRows; row < 2 * kRows; ++row)
    prefetch(left.data, row * left.stride, step_bytes);
}

/// One row times packed panels. `dot(step, half, block)` gives eight exact dot products.
template <class Step, class Dot>
void stream_panels(const void* row, const PanelRun& panels, void* out, const Dot& dot) {
  constexpr Index kStreams = 4;
  constexpr Index kPrefetchDistance = 1024;
  const auto* blocks = static_cast<const Int8Block*>(row);
  for_distant_panels<kStreams>(panels.count, [&]<Index kCount>(Index first, Index spacing) {
    const Step* steps = reinterpret_cast<const Step*>(panels.data) + first * panels.steps;
    __m256 sums[kCount][kHalves] = {};  // Holds int32 where blocks have no scales.
    for (Index s = 0; s < panels.steps; ++s) {
      NYBBLE_UNROLL
      for (Index p = 0; p < kCount; ++p) {
        const Step& step = steps[p * spacing * panels.steps + s];
        prefetch(&step, kPrefetchDistance, sizeof step);
        NYBBLE_UNROLL
        for (Index half = 0; half < kHalves; ++half) {
          const __m256i dots = dot(step, half, blocks[s]);
          __m256& sum = sums[p][half];
          if constexpr (HasBlockScales<Step>) {
            sum = add_block(sum, dots, load(step.scales + half * kLanes), blocks[s].scale);
          } else {
            sum = _mm256_castsi256_ps(_mm256_add_epi32(_mm256_castps_si256(sum), dots));
          }
        }
        keep_order();
      }
    }
    for (Index p = 0; p < kCount; ++p) {
      std::memcpy(static_cast<float*>(out) + (first + p * spacing) * kPanel, sums[p],
                  sizeof sums[p]);
    }
  });
}

}  // namespace nybble::cpu::avx2
