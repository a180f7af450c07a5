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
  // The sum of even times odd; without scales, over this step and those before it.
  __m256i pair_sums[kHalves];
  __m256 scales[kHalves];
};

const RowStep& step_of(ByteRows left, Index row) {
  return *reinterpret_cast<const RowStep*>(left.data + row * left.stride);
}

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
      const bool continues = !HasBlockScales<Step> && out != panel;
      __m256i pair_sums = continues ? out[-1].pair_sums[half] : _mm256_setzero_si256();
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
      "vbroadcastss %[a_even], %[even]\n\t"
      "vbroadcastss %[a_odd], %[odd]\n\t"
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

// Adds one step to a tile's dot products, all but the corrections.
template <Index kRows>
[[gnu::always_inline]] inline void add_step(__m256i (&dots)[kRows][kHalves], const PanelStep& w,
                                            ByteRows left) {
  fetch_next_rows<kRows>(left, sizeof(RowStep));
  NYBBLE_UNROLL
  for (Index group = 0; group < kGroups; ++group) {
    const auto& codes = w.codes[group];
    const __m256i weights[] = {codes[0].even, codes[0].odd, codes[1].even, codes[1].odd};
    NYBBLE_UNROLL
    for (Index r = 0; r < kRows; ++r) multiply_add(dots[r], weights, step_of(left, r), group);
  }
}

template <Index kRows>
void multiply_scaled(ByteRows left, const PanelStep* w, Index steps, float* sums) {
  for (; steps > 0; --steps, ++w, left.data += sizeof(RowStep)) {
    __m256i dots[kRows][kHalves];
    NYBBLE_UNROLL
    for (Index i = 0; i < kRows * kHalves; ++i) {
      dots[i / kHalves][i % kHalves] = _mm256_sub_epi32(
          _mm256_set1_epi32(step_of(left, i / kHalves).correction), w->pair_sums[i % kHalves]);
    }
    add_step(dots, *w, left);
    NYBBLE_UNROLL
    for (Index i = 0; i < kRows * kHalves; ++i) {
      const Index r = i / kHalves;
      const Index half = i % kHalves;
      float* out = sums + r * kStrip + half * kLanes;
      store<float>(out,
                   add_block(load(out), dots[r][half], w->scales[half], step_of(left, r).scale));
    }
    keep_order();
  }
}

// Without scales, the sums stay in registers, and take all their corrections at once.
template <Index kRows>
void multiply_whole(const TileWork& work) {
  const auto* w = static_cast<const PanelStep*>(work.panels[0]);
  const Index steps = work.steps;
  ByteRows left = work.left;
  __m256i dots[kRows][kHalves] = {};
  std::int32_t corrections[kRows] = {};
  for (Index s = 0; s < steps; ++s, left.data += sizeof(RowStep)) {
    NYBBLE_UNROLL
    for (Index r = 0; r < kRows; ++r) corrections[r] += step_of(left, r).correction;
    add_step(dots, w[s], left);
    keep_order();
  }
  NYBBLE_UNROLL
  for (Index i = 0; i < kRows * kHalves; ++i) {
    const Index r = i / kHalves;
    const Index half = i % kHalves;
    std::int32_t* out = static_cast<std::int32_t*>(work.sums) + r * kStrip + half * kLanes;
    const __m256i correction =
        _mm256_sub_epi32(_mm256_set1_epi32(corrections[r]), w[steps - 1].pair_sums[half]);
    store_bytes(out,
                _mm256_add_epi32(load_bytes(out), _mm256_add_epi32(dots[r][half], correction)));
  }
}

template <bool kScaled>
void multiply(const TileWork& work) {
  with_constant<kTileRows>(work.rows, [&]<Index kRows>() {
    if constexpr (kScaled) {
      multiply_scaled<kRows>(work.left, static_cast<const PanelStep*>(work.panels[0]), work.steps,
                             static_cast<float*>(work.sums));
    } else {
      multiply_whole<kRows>(work);
    }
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
