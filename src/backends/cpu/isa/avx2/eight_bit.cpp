// 8-bit weights times int8 activations.
//
// Method:   vpmaddubsw saturates on full-range bytes, and vpmaddwd alone does half the work per
//           instruction. So tiles use Winograd's pairing: with even and odd values widened to 16
//           bits, (w0 + a1)(w1 + a0) = w0 a0 + w1 a1 + w0 w1 + a0 a1, and the last two terms
//           each depend on one operand only and are summed beforehand.
// Numerics: Dot products are exact for all values, -128 included. With block scales, blocks add
//           in float32 in the order of K; without, the sums are int32.

#include "backends/cpu/isa/avx2/integers.h"

namespace nybble::cpu::avx2 {
namespace {

constexpr Index kTileRows = 4;
constexpr Index kGroups = kBlock / 4;

struct RowStep {
  std::int32_t even[kGroups];  // Each word is two 16-bit values.
  std::int32_t odd[kGroups];
  std::int32_t correction;  // Minus the sum of even times odd.
  float scale;
};

struct PanelStep {
  struct {
    __m256i even;
    __m256i odd;
  } codes[kGroups][kHalves];
  __m256i pair_sums[kHalves];  // The sum of even times odd.
  __m256 scales[kHalves];
};

__m256i odd_bytes(__m256i bytes) { return _mm256_srai_epi16(bytes, 8); }
__m256i even_bytes(__m256i bytes) { return odd_bytes(_mm256_slli_epi16(bytes, 8)); }

void place_row(const Int8Block* blocks, Index count, std::byte* out) {
  for (Index i = 0; i < count; ++i) {
    auto& step = reinterpret_cast<RowStep*>(out)[i];
    const __m256i bytes = load_bytes(blocks[i].codes);
    store_bytes(step.even, even_bytes(bytes));
    store_bytes(step.odd, odd_bytes(bytes));
    step.correction =
        -sum_lanes<std::int32_t>(_mm256_madd_epi16(even_bytes(bytes), odd_bytes(bytes)));
    step.scale = blocks[i].scale;
  }
}

template <class Step>
void expand(const std::byte* packed, Index steps, const OuterScales& /*outer*/, void* panel) {
  const auto* in = reinterpret_cast<const Step*>(packed);
  for (auto* out = static_cast<PanelStep*>(panel); steps > 0; --steps, ++in, ++out) {
    prefetch<2>(in, 8 * sizeof *in, sizeof *in);
    for (Index half = 0; half < kHalves; ++half) {
      __m256i pair_sums = _mm256_setzero_si256();
      for (Index group = 0; group < kGroups; ++group) {
        const __m256i bytes = load_bytes(in->codes[group][half * kLanes]);
        out->codes[group][half] = {even_bytes(bytes), odd_bytes(bytes)};
        pair_sums =
            _mm256_add_epi32(pair_sums, _mm256_madd_epi16(even_bytes(bytes), odd_bytes(bytes)));
      }
      out->pair_sums[half] = pair_sums;
      if constexpr (HasBlockScales<Step>) out->scales[half] = load(in->scales + half * kLanes);
    }
  }
}

// Adds four values of K to one row's dot products. In assembly, because it needs all sixteen
// registers and GCC 12 spills.
void multiply_add(__m256i (&dots)[kHalves], const __m256i (&w)[2 * kHalves], const RowStep& a,
                  Index group) {
  // GCC keeps an array in memory if an element of it is an operand here.
  __m256i dots0 = dots[0];
  __m256i dots1 = dots[1];
  __m256i even;
  __m256i odd;
  __m256i first;
  __m256i second;
  asm volatile(
      "vpbroadcastd %[a_even], %[even]\n\t"
      "vpbroadcastd %[a_odd], %[odd]\n\t"
      "vpaddw %[odd], %[w0_even], %[first]\n\t"
      "vpaddw %[even], %[w0_odd], %[second]\n\t"
      "vpmaddwd %[first], %[second], %[first]\n\t"
      "vpaddw %[odd], %[w1_even], %[odd]\n\t"
      "vpaddw %[even], %[w1_odd], %[even]\n\t"
      "vpmaddwd %[even], %[odd], %[even]\n\t"
      "vpaddd %[first], %[dots0], %[dots0]\n\t"
      "vpaddd %[even], %[dots1], %[dots1]"
      : [dots0] "+x"(dots0), [dots1] "+x"(dots1), [even] "=&x"(even), [odd] "=&x"(odd),
        [first] "=&x"(first), [second] "=&x"(second)
      : [w0_even] "x"(w[0]), [w0_odd] "x"(w[1]), [w1_even] "x"(w[2]), [w1_odd] "x"(w[3]),
        [a_even] "m"(a.even[group]), [a_odd] "m"(a.odd[group]));
  dots[0] = dots0;
  dots[1] = dots1;
}

template <Index kRows, bool kScaled>
void multiply_rows(ByteRows left, const PanelStep* w, Index steps, float* sums) {
  const auto a = [&](Index r) -> auto& {
    return *reinterpret_cast<const RowStep*>(left.data + r * left.stride);
  };
  for (; steps > 0; --steps, ++w, left.data += sizeof(RowStep)) {
    __m256i dots[kRows][kHalves];
    NYBBLE_UNROLL
    for (Index i = 0; i < kRows * kHalves; ++i) {
      dots[i / kHalves][i % kHalves] =
          _mm256_sub_epi32(_mm256_set1_epi32(a(i / kHalves).correction), w->pair_sums[i % kHalves]);
    }
    NYBBLE_UNROLL
    for (Index group = 0; group < kGroups; ++group) {
      const auto& codes = w->codes[group];
      const __m256i weights[] = {codes[0].even, codes[0].odd, codes[1].even, codes[1].odd};
      NYBBLE_UNROLL
      for (Index r = 0; r < kRows; ++r) multiply_add(dots[r], weights, a(r), group);
    }
    NYBBLE_UNROLL
    for (Index i = 0; i < kRows * kHalves; ++i) {
      const Index r = i / kHalves;
      const Index half = i % kHalves;
      float* out = sums + r * kStrip + half * kLanes;
      if constexpr (kScaled) {
        store<float>(out, add_block(load(out), dots[r][half], w->scales[half], a(r).scale));
      } else {
        store_bytes(out, _mm256_add_epi32(load_bytes(out), dots[r][half]));
      }
    }
    keep_order();
  }
}

template <bool kScaled>
void multiply(const TileWork& work) {
  with_constant<kTileRows>(work.rows, [&]<Index kRows>() {
    multiply_rows<kRows, kScaled>(work.left, static_cast<const PanelStep*>(work.panels[0]),
                                  work.steps, static_cast<float*>(work.sums));
  });
}

// Moving the weight's sign onto the activation keeps pair sums within 2 * 128 * 127.
template <class Step>
void stream(const void* row, const PanelRun& panels, void* sums) {
  stream_panels<Step>(row, panels, sums, [](const Step& w, Index half, const Int8Block& a) {
    __m256i dots = _mm256_setzero_si256();
    NYBBLE_UNROLL
    for (Index group = 0; group < kGroups; ++group) {
      const __m256i weights = load_bytes(w.codes[group][half * kLanes]);
      const __m256i activations = _mm256_sign_epi8(broadcast_word(a.codes + 4 * group), weights);
      dots = _mm256_add_epi32(
          dots, add_pairs(_mm256_maddubs_epi16(_mm256_abs_epi8(weights), activations)));
    }
    return dots;
  });
}

template <class Step>
constexpr IntegerProduct kProduct = {
    .tile = {.rows = kTileRows,
             .step = kBlock,
             .chunk_steps = 18,
             .row_bytes = sizeof(RowStep),
             .panel_bytes = sizeof(PanelStep),
             .sum_bytes = 4,
             .multiply = multiply<HasBlockScales<Step>>},
    .place_row = place_row,
    .expand = expand<Step>,
    .stream = stream<Step>,
    .has_whole_sums = !HasBlockScales<Step>,
};

}  // namespace

IntegerProduct q8_0_product() { return kProduct<Q8Step>; }
IntegerProduct int8_product() { return kProduct<Int8Step>; }

}  // namespace nybble::cpu::avx2
