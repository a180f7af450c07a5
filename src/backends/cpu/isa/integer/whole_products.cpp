// int8 weights without block scales, times int8 activations.
//
// Method:   The weights are taken as codes with an offset of 128. The rows need no preparing, so a
//           tile finds their sums itself.
// Numerics: The int32 sums are exact for all values, -128 included.

#include "backends/cpu/packed_blocks.h"
#include "dots.h"

namespace nybble::cpu::NYBBLE_ISA {
namespace {

using Sums = Dots<255>;

constexpr Index kStepGroups = kBlock / 4;
constexpr Index kVectorBytes = sizeof(Words);

Words as_codes(Words values) { return Sums::prepared(values ^ 128 * kEachByte); }

void place_row(const Int8Block* blocks, Index count, std::byte* out) {
  for (Index i = 0; i < count; ++i) std::memcpy(out + i * kBlock, blocks[i].codes, kBlock);
}

void expand(const std::byte* packed, Index steps, const OuterScales& /*outer*/, void* panel) {
  using Layout = TileDots<Sums, 1, kPanelVectors>;
  constexpr Index kAtOnce = Layout::kGroups * kPanelVectors;
  auto* out = static_cast<Words*>(panel);
  for (Index at = 0; at < steps * kStepGroups * kPanelVectors; at += kAtOnce) {
    for (Index i = at; i < at + kAtOnce; ++i)
      out[i] = as_codes(load_words(packed + i * kVectorBytes));
    Layout::arrange(out + at);
  }
}

std::int32_t offsets_of(const std::int8_t* row, Index count) {
  if constexpr (!Sums::kNeedsOffsets) return 0;
  const Words offset = Words{} + 128 * kEachByte;
  Words sums[2] = {};
  Index i = 0;
  for (; i + 2 * kVectorBytes <= count; i += 2 * kVectorBytes) {
    sums[0] = Instruction::add(sums[0], offset, load_words(row + i));
    sums[1] = Instruction::add(sums[1], offset, load_words(row + i + kVectorBytes));
  }
  std::uint32_t total = 0;
  for (; i < count; i += kBlock) {
    std::int16_t block = 0;
    for (Index k = 0; k < kBlock; ++k) block = static_cast<std::int16_t>(block + row[i + k]);
    total += 128U * static_cast<std::uint32_t>(block);
  }
  for (Index lane = 0; lane < kLanes; ++lane) total += (sums[0] + sums[1])[lane];
  return static_cast<std::int32_t>(-total);
}

template <Index kRows, Index kPanels>
[[gnu::noinline]] void multiply_tile(const TileWork& work) {
  constexpr Index kVectors = kPanels * kPanelVectors;
  TileDots<Sums, kRows, kVectors> dots;
  constexpr Index kAtOnce = decltype(dots)::kGroups;
  std::int32_t offsets[kRows];
#pragma GCC unroll 1
  for (Index row = 0; row < kRows; ++row)
    offsets[row] = offsets_of(left_row<std::int8_t>(work, row), work.steps * kBlock);
  dots.start([&](Index row) { return offsets[row]; });
  for_each_fetching(work.steps * kStepGroups / kAtOnce, work.ahead, [&](Index k) NYBBLE_INLINE {
    dots.add(
        0,
        [&](Index p) {
          return static_cast<const Words*>(work.panels[p]) + k * kAtOnce * kPanelVectors;
        },
        [&](Index row) { return left_row<std::int8_t>(work, row) + 4 * k * kAtOnce; });
  });
  auto* sums = static_cast<std::int32_t*>(work.sums);
  NYBBLE_UNROLL
  for (Index i = 0; i < kRows * kVectors; ++i) {
    std::int32_t* out = sums + i / kVectors * kStrip + i % kVectors * kLanes;
    store_words(out, load_words(out) + dots.total(i / kVectors, i % kVectors, 0, 0));
  }
}

void multiply(const TileWork& work) {
  with_tile_size<kBlockTile.rows, kBlockTile.panels>(
      work, [&]<Index kRows, Index kPanels>() { multiply_tile<kRows, kPanels>(work); });
}

void stream(const void* row, const PanelRun& panels, void* out) {
  constexpr Index kStreams = 4;
  constexpr Index kPrefetchDistance = 1024;
  for_distant_panels<kStreams>(panels.count, [&]<Index kCount>(Index first, Index spacing) {
    const auto* steps = reinterpret_cast<const Int8Step*>(panels.data) + first * panels.steps;
    Words sums[kCount][kPanelVectors] = {};
    for (Index s = 0; s < panels.steps; ++s) {
      const Int8Block& a = static_cast<const Int8Block*>(row)[s];
      const std::int32_t offsets = 128 / 8 * (a.offsets[0] + a.offsets[1]);
      NYBBLE_UNROLL
      for (Index p = 0; p < kCount; ++p) {
        const Int8Step& step = steps[p * spacing * panels.steps + s];
        prefetch(&step, kPrefetchDistance, sizeof step);
        for (Index v = 0; v < kPanelVectors; ++v) {
          Sums dots;
          dots.start(offsets);
          NYBBLE_UNROLL
          for (Index group = 0; group < kStepGroups; ++group) {
            dots.add(group, as_codes(load_words(step.codes[group][v * kLanes])),
                     every_lane(a.codes + 4 * group));
          }
          sums[p][v] += dots.total(kStepGroups, offsets);
        }
      }
    }
    for (Index p = 0; p < kCount; ++p) {
      std::memcpy(static_cast<std::int32_t*>(out) + (first + p * spacing) * kPanel, sums[p],
                  sizeof sums[p]);
    }
  });
}

}  // namespace

void install_whole_products(Kernels& table) {
  Tile tile = kBlockTile;
  tile.step = kBlock;
  if (tile.panels > 1) tile.chunk_steps = 128;
  tile.row_bytes = kBlock;
  tile.panel_bytes = sizeof(Int8Step);
  tile.sum_bytes = sizeof(std::int32_t);
  tile.multiply = multiply;
  table.int8.integer = {.tile = tile,
                        .place_row = place_row,
                        .expand = expand,
                        .stream = stream,
                        .has_whole_sums = true};
}

}  // namespace nybble::cpu::NYBBLE_ISA
