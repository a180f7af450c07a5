// 4- and 8-bit weights times int8 activations.
//
// Method:   vpdpbusd multiplies unsigned bytes by signed ones, and adds them in 32 bits without
//           saturating. So weights are offset by 8 or 128, which makes them unsigned, and each dot
//           product starts from minus that offset times the sum of its activations.
// Numerics: Dot products are exact for all values, -128 included. With block scales, blocks add
//           in float32 in the order of K; without, the sums are int32.

#include <immintrin.h>

#include "backends/cpu/isa/simd.h"
#include "backends/cpu/packed_blocks.h"

namespace nybble::cpu::avx512 {
namespace {

constexpr Index kGroups = kBlock / 4;
constexpr Index kTileRows = 12;

template <class Step>
constexpr int kOffset = std::is_same_v<Step, Q4Step> ? 8 : 128;

struct RowStep {
  std::int8_t codes[kBlock];
  std::int32_t start;
  float scale;
};

struct PanelStep {
  __m512i codes[kGroups];
  __m512 scales;
};

// Four bytes, in every lane.
__m512i broadcast_word(const void* from) {
  std::int32_t word = 0;
  std::memcpy(&word, from, sizeof word);
  return _mm512_set1_epi32(word);
}

// In assembly, because GCC 12 copies the sums to another register around the intrinsic.
__m512i add_dots(__m512i sums, __m512i weights, __m512i activations) {
  asm("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(weights), "v"(activations));
  return sums;
}

// The one way in which a block's exact dot products join their sums.
__m512 add_block(__m512 sums, __m512i dots, __m512 weight_scales, float row_scale) {
  return _mm512_fmadd_ps(_mm512_cvtepi32_ps(dots),
                         _mm512_mul_ps(weight_scales, _mm512_set1_ps(row_scale)), sums);
}

// Four values of K for each lane, with the offset.
template <class Step>
__m512i unsigned_codes(const Step& step, Index group) {
  if constexpr (std::is_same_v<Step, Q4Step>) {
    const __m512i bytes = _mm512_loadu_si512(step.codes[group % 4]);
    return (group < 4 ? bytes : _mm512_srli_epi16(bytes, 4)) & _mm512_set1_epi8(15);
  } else {
    return _mm512_loadu_si512(step.codes[group]) ^ _mm512_set1_epi8(-128);
  }
}

template <class Step>
void place_row(const Int8Block* blocks, Index count, std::byte* out, Index stride) {
  for (Index i = 0; i < count; ++i) {
    auto& step = *reinterpret_cast<RowStep*>(out + i * stride);
    std::memcpy(step.codes, blocks[i].codes, kBlock);
    std::int16_t sum = 0;
    for (const std::int8_t code : blocks[i].codes) sum = static_cast<std::int16_t>(sum + code);
    step.start = -kOffset<Step> * sum;
    step.scale = blocks[i].scale;
  }
}

template <class Step>
void expand(const std::byte* packed, Index steps, void* panel) {
  const auto* in = reinterpret_cast<const Step*>(packed);
  for (auto* out = static_cast<PanelStep*>(panel); steps > 0; --steps, ++in, ++out) {
    prefetch<2>(in, 8 * sizeof *in, sizeof *in);
    NYBBLE_UNROLL
    for (Index group = 0; group < kGroups; ++group) out->codes[group] = unsigned_codes(*in, group);
    if constexpr (HasBlockScales<Step>) out->scales = load(in->scales);
  }
}

template <Index kRows, bool kScaled>
void multiply_rows(const RowStep* a, const PanelStep* w, Index steps, float* out) {
  __m512 sums[kRows];  // Holds int32 where blocks have no scales.
  NYBBLE_UNROLL
  for (Index r = 0; r < kRows; ++r) sums[r] = load(out + r * kPanel);
  for (; steps > 0; --steps, ++w, a += kTileRows) {
    __m512i dots[kRows];
    NYBBLE_UNROLL
    for (Index r = 0; r < kRows; ++r) dots[r] = _mm512_set1_epi32(a[r].start);
    NYBBLE_UNROLL
    for (Index group = 0; group < kGroups; ++group) {
      NYBBLE_UNROLL
      for (Index r = 0; r < kRows; ++r) {
        dots[r] = add_dots(dots[r], w->codes[group], broadcast_word(a[r].codes + 4 * group));
      }
      keep_order();
    }
    NYBBLE_UNROLL
    for (Index r = 0; r < kRows; ++r) {
      sums[r] = kScaled
                    ? add_block(sums[r], dots[r], w->scales, a[r].scale)
                    : _mm512_castsi512_ps(_mm512_add_epi32(_mm512_castps_si512(sums[r]), dots[r]));
    }
  }
  NYBBLE_UNROLL
  for (Index r = 0; r < kRows; ++r) store<float>(out + r * kPanel, sums[r]);
}

template <bool kScaled>
void multiply(const void* left, const void* panel, Index steps, Index rows, void* sums) {
  with_constant<kTileRows>(rows, [&]<Index kRows>() {
    multiply_rows<kRows, kScaled>(static_cast<const RowStep*>(left),
                                  static_cast<const PanelStep*>(panel), steps,
                                  static_cast<float*>(sums));
  });
}

template <class Step>
void stream(const void* row, const PanelRun& panels, void* out) {
  constexpr Index kStreams = 4;
  constexpr Index kPrefetchDistance = 1024;
  for_distant_panels<kStreams>(panels.count, [&]<Index kCount>(Index first, Index spacing) {
    const Step* steps = reinterpret_cast<const Step*>(panels.data) + first * panels.steps;
    __m512 sums[kCount] = {};  // Holds int32 where blocks have no scales.
    for (Index s = 0; s < panels.steps; ++s) {
      const Int8Block& a = static_cast<const Int8Block*>(row)[s];
      const __m512i start = _mm512_set1_epi32(kOffset<Step> / 8 * (a.offsets[0] + a.offsets[1]));
      NYBBLE_UNROLL
      for (Index p = 0; p < kCount; ++p) {
        const Step& step = steps[p * spacing * panels.steps + s];
        prefetch(&step, kPrefetchDistance, sizeof step);
        __m512i dots = start;
        NYBBLE_UNROLL
        for (Index group = 0; group < kGroups; ++group) {
          dots = add_dots(dots, unsigned_codes(step, group), broadcast_word(a.codes + 4 * group));
        }
        if constexpr (HasBlockScales<Step>) {
          sums[p] = add_block(sums[p], dots, load(step.scales), a.scale);
        } else {
          sums[p] = _mm512_castsi512_ps(_mm512_add_epi32(_mm512_castps_si512(sums[p]), dots));
        }
      }
    }
    for (Index p = 0; p < kCount; ++p) {
      store<float>(static_cast<float*>(out) + (first + p * spacing) * kPanel, sums[p]);
    }
  });
}

template <class Step>
constexpr IntegerProduct kProduct = {
    .tile = {.rows = kTileRows,
             .step = kBlock,
             .chunk_steps = 32,
             .row_bytes = sizeof(RowStep),
             .panel_bytes = sizeof(PanelStep),
             .sum_bytes = 4,
             .multiply = multiply<HasBlockScales<Step>>},
    .place_row = place_row<Step>,
    .expand = expand<Step>,
    .stream = stream<Step>,
};

}  // namespace

void install_integer_products(Kernels& table) {
  table.q4_0.integer = kProduct<Q4Step>;
  table.q8_0.integer = kProduct<Q8Step>;
  table.int8.integer = kProduct<Int8Step>;
}

}  // namespace nybble::cpu::avx512
