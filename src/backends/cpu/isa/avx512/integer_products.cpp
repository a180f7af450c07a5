// int8 weights without block scales, times int8 activations.
//
// Method:   vpdpbusd multiplies unsigned bytes by signed ones, and adds them in 32 bits without
//           saturating. So one operand is offset to make it unsigned, and each dot product starts
//           from minus that offset times the sum of the other.
// Numerics: The int32 sums are exact for all values, -128 included.

#include "backends/cpu/isa/avx512/words.h"
#include "backends/cpu/isa/tile.h"
#include "backends/cpu/packed_blocks.h"

namespace nybble::cpu::avx512 {
namespace {

constexpr Index kGroups = kBlock / 4;
constexpr Index kTileRows = kSumRegisters / kStripPanels;

// In a tile, the rows are offset as they are read, so they need no preparing. A panel is its packed
// steps, and then the starts of its dot products.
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

void expand(const std::byte* packed, Index steps, const OuterScales& /*outer*/, void* panel) {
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

// Here the weights are offset.
void stream(const void* row, const PanelRun& panels, void* out) {
  constexpr Index kStreams = 4;
  constexpr Index kPrefetchDistance = 1024;
  for_distant_panels<kStreams>(panels.count, [&]<Index kCount>(Index first, Index spacing) {
    const auto* steps = reinterpret_cast<const Int8Step*>(panels.data) + first * panels.steps;
    __m512i sums[kCount] = {};
    for (Index s = 0; s < panels.steps; ++s) {
      const Int8Block& a = static_cast<const Int8Block*>(row)[s];
      const __m512i start = _mm512_set1_epi32(128 / 8 * (a.offsets[0] + a.offsets[1]));
      NYBBLE_UNROLL
      for (Index p = 0; p < kCount; ++p) {
        const Int8Step& step = steps[p * spacing * panels.steps + s];
        prefetch(&step, kPrefetchDistance, sizeof step);
        __m512i dots = start;
        NYBBLE_UNROLL
        for (Index group = 0; group < kGroups; ++group) {
          dots = add_dots(dots, offset_bytes(_mm512_loadu_si512(step.codes[group])),
                          broadcast_word(a.codes + 4 * group));
        }
        sums[p] = _mm512_add_epi32(sums[p], dots);
      }
    }
    for (Index p = 0; p < kCount; ++p) {
      _mm512_storeu_si512(static_cast<std::int32_t*>(out) + (first + p * spacing) * kPanel,
                          sums[p]);
    }
  });
}

constexpr IntegerProduct kWholeProduct = {
    .tile = {.rows = kTileRows,
             .panels = kStripPanels,
             .step = kBlock,
             .chunk_steps = 128,
             .block_rows = 1024,
             .row_bytes = kBlock,
             .panel_bytes = sizeof(Int8Step),
             .sum_bytes = 4,
             .multiply = multiply},
    .place_row = place_row,
    .expand = expand,
    .expand_rows = expand_rows,
    .stream = stream,
    .has_whole_sums = true,
};

}  // namespace

void install_integer_products(Kernels& table) {
  install_plain_rows(table);
  table.int8.integer = kWholeProduct;
}

}  // namespace nybble::cpu::avx512
