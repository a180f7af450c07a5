// 4- and 8-bit weights times int8 activations.
//
// Method:   vpdpbusd multiplies unsigned bytes by signed ones, and adds them in 32 bits without
//           saturating. So one operand is offset to make it unsigned, and each dot product starts
//           from minus that offset times the sum of the other.
// Numerics: Dot products are exact for all values, -128 included. With block scales, blocks add
//           in float32 in the order of K; without, the sums are int32.

#include "backends/cpu/isa/avx512/words.h"
#include "backends/cpu/isa/tile.h"
#include "backends/cpu/packed_blocks.h"

namespace nybble::cpu::avx512 {
namespace {

constexpr Index kGroups = kBlock / 4;
constexpr Index kTileRows = kSumRegisters / kStripPanels;

template <class Step>
constexpr int kOffset = std::is_same_v<Step, Q4Step> ? 8 : 128;

// Where the dot products of a block start, when the weights are offset.
template <class Step>
std::int32_t start_of(const Int8Block& block) {
  return kOffset<Step> / 8 * (block.offsets[0] + block.offsets[1]);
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
    return offset_bytes(_mm512_loadu_si512(step.codes[group]));
  }
}

// Tiles for weights with block scales. The weights are offset.
namespace scaled {

struct RowStep {
  std::int8_t codes[kBlock];
  std::int32_t start;
  float scale;
};

struct PanelStep {
  __m512i codes[kGroups];
  __m512 scales;
};

template <class Step>
void place_row(const Int8Block* blocks, Index count, std::byte* out) {
  for (Index i = 0; i < count; ++i) {
    RowStep& step = reinterpret_cast<RowStep*>(out)[i];
    std::memcpy(step.codes, blocks[i].codes, kBlock);
    step.start = start_of<Step>(blocks[i]);
    step.scale = blocks[i].scale;
  }
}

template <class Step>
void expand(const std::byte* packed, Index steps, void* panel) {
  const auto* in = reinterpret_cast<const Step*>(packed);
  for (auto* out = static_cast<PanelStep*>(panel); steps > 0; --steps, ++in, ++out) {
    NYBBLE_UNROLL
    for (Index group = 0; group < kGroups; ++group) out->codes[group] = unsigned_codes(*in, group);
    out->scales = load(in->scales);
  }
}

// The dot products fill the registers, so the sums stay in memory.
template <Index kRows, Index kPanels>
[[gnu::noinline]] void multiply_tile(const TileWork work) {
  for (Index s = 0; s < work.steps; ++s) {
    const auto a = [&](Index r) -> auto& { return left_row<RowStep>(work, r)[s]; };
    const auto w = [&](Index p) -> auto& {
      return static_cast<const PanelStep*>(work.panels[p])[s];
    };
    const std::byte* ahead =
        work.ahead.from + s / 2 * work.ahead.advance + s % 2 * kGroups * work.ahead.stride;
    __m512i dots[kRows * kPanels];
    NYBBLE_UNROLL
    for (Index i = 0; i < kRows * kPanels; ++i) dots[i] = _mm512_set1_epi32(a(i / kPanels).start);
    NYBBLE_UNROLL
    for (Index group = 0; group < kGroups; ++group, ahead += work.ahead.stride) {
      prefetch<2>(ahead, 0, 1);
      NYBBLE_UNROLL
      for (Index i = 0; i < kRows * kPanels; ++i) {
        dots[i] = add_dots(dots[i], w(i % kPanels).codes[group],
                           broadcast_word(a(i / kPanels).codes + 4 * group));
      }
      keep_order();
    }
    NYBBLE_UNROLL
    for (Index i = 0; i < kRows * kPanels; ++i) {
      float* out = static_cast<float*>(work.sums) + i / kPanels * kStrip + i % kPanels * kPanel;
      store<float>(out, add_block(load(out), dots[i], w(i % kPanels).scales, a(i / kPanels).scale));
    }
  }
}

void multiply(const TileWork& work) {
  with_tile_size<kTileRows, kStripPanels>(
      work, [&]<Index kRows, Index kPanels>() { multiply_tile<kRows, kPanels>(work); });
}

}  // namespace scaled

// Tiles for int8 without block scales. The rows are offset as they are read, so they need no
// preparing. A panel is its packed steps, and then the starts of its dot products.
namespace whole {

void place_row(const Int8Block* blocks, Index count, std::byte* out) {
  for (Index i = 0; i < count; ++i) std::memcpy(out + i * kBlock, blocks[i].codes, kBlock);
}

// `for_each_word(body)` calls `body(k, lanes)` for each of the panel's words.
template <class ForEachWord>
void write_panel(Index steps, void* panel, const ForEachWord& for_each_word) {
  auto* out = static_cast<__m512i*>(panel);
  __m512i starts = _mm512_setzero_si512();
  for_each_word([&](Index k, __m512i lanes) NYBBLE_INLINE {
    out[k] = lanes;
    // Only the subtraction waits for the word before.
    starts =
        _mm512_sub_epi32(starts, add_dots(_mm512_setzero_si512(), _mm512_set1_epi8(-128), lanes));
  });
  out[steps * kGroups] = starts;
}

void expand(const std::byte* packed, Index steps, void* panel) {
  write_panel(steps, panel, [&](const auto& body) {
    for (Index k = 0; k < steps * kGroups; ++k)
      body(k, _mm512_loadu_si512(packed + k * kPanel * 4));
  });
}

void expand_rows(ByteRows codes, Index steps, void* panel) {
  write_panel(steps, panel, [&](const auto& body) NYBBLE_INLINE {
    for_each_column<std::int32_t>(codes, steps * kGroups, body);
  });
}

template <Index kRows, Index kPanels>
[[gnu::noinline]] void multiply_tile(const TileWork& work) {
  const Index words = work.steps * kGroups;
  const auto panel = [&](Index p) { return static_cast<const __m512i*>(work.panels[p]); };
  const auto sums_of = [out = static_cast<std::int32_t*>(work.sums)](Index i) {
    return out + i / kPanels * kStrip + i % kPanels * kPanel;
  };
  __m512i sums[kRows * kPanels];
  NYBBLE_UNROLL
  for (Index i = 0; i < kRows * kPanels; ++i) {
    sums[i] = _mm512_add_epi32(_mm512_loadu_si512(sums_of(i)), panel(i % kPanels)[words]);
  }
  for_each_fetching(words, work.ahead, [&](Index k) NYBBLE_INLINE {
    NYBBLE_UNROLL
    for (Index i = 0; i < kRows * kPanels; ++i) {
      const __m512i row = broadcast_word(left_row<std::byte>(work, i / kPanels) + 4 * k);
      sums[i] = add_dots(sums[i], offset_bytes(row), panel(i % kPanels)[k]);
    }
  });
  NYBBLE_UNROLL
  for (Index i = 0; i < kRows * kPanels; ++i) _mm512_storeu_si512(sums_of(i), sums[i]);
}

void multiply(const TileWork& work) {
  with_tile_size<kTileRows, kStripPanels>(
      work, [&]<Index kRows, Index kPanels>() { multiply_tile<kRows, kPanels>(work); });
}

}  // namespace whole

template <class Step>
void stream(const void* row, const PanelRun& panels, void* out) {
  constexpr Index kStreams = 4;
  constexpr Index kPrefetchDistance = 1024;
  for_distant_panels<kStreams>(panels.count, [&]<Index kCount>(Index first, Index spacing) {
    const Step* steps = reinterpret_cast<const Step*>(panels.data) + first * panels.steps;
    __m512 sums[kCount] = {};  // Holds int32 where blocks have no scales.
    for (Index s = 0; s < panels.steps; ++s) {
      const Int8Block& a = static_cast<const Int8Block*>(row)[s];
      const __m512i start = _mm512_set1_epi32(start_of<Step>(a));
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
constexpr IntegerProduct kScaledProduct = {
    .tile = {.rows = kTileRows,
             .panels = kStripPanels,
             .step = kBlock,
             .chunk_steps = 96,
             .block_rows = 1024,
             .row_bytes = sizeof(scaled::RowStep),
             .panel_bytes = sizeof(scaled::PanelStep),
             .sum_bytes = 4,
             .multiply = scaled::multiply},
    .place_row = scaled::place_row<Step>,
    .expand = scaled::expand<Step>,
    .stream = stream<Step>,
};

constexpr IntegerProduct kWholeProduct = {
    .tile = {.rows = kTileRows,
             .panels = kStripPanels,
             .step = kBlock,
             .chunk_steps = 128,
             .block_rows = 1024,
             .row_bytes = kBlock,
             .panel_bytes = sizeof(Int8Step),
             .sum_bytes = 4,
             .multiply = whole::multiply},
    .place_row = whole::place_row,
    .expand = whole::expand,
    .expand_rows = whole::expand_rows,
    .stream = stream<Int8Step>,
};

}  // namespace

void install_integer_products(Kernels& table) {
  install_plain_rows(table);
  table.q4_0.integer = kScaledProduct<Q4Step>;
  table.q8_0.integer = kScaledProduct<Q8Step>;
  table.int8.integer = kWholeProduct;
}

}  // namespace nybble::cpu::avx512
