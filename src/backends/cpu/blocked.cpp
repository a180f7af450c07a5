#include "backends/cpu/blocked.h"

#include <algorithm>
#include <cstring>

#include "core/host_memory.h"
#include "core/parallel.h"
#include "nybble/device.h"

namespace nybble::cpu {
namespace {

// A task multiplies a block of rows by a group of panels, one chunk of K at a time. The panel's
// chunk stays in the first-level cache for all the rows, and the rows' chunk and the sums stay in
// the second-level cache for all the panels.
constexpr Index kBlockBytes = 1056;  // Of one output's sums over a block: 264 rows of float32.
constexpr Index kGroupPanels = 4;

// The left operand is laid out a slab at a time, which bounds the scratch space.
constexpr Index kSlabBytes = 16 << 20;

// Splits `count` into the fewest parts of at most `most`, evenly, in multiples of `unit`.
Index even_part(Index count, Index most, Index unit) {
  return round_up(ceil_div(count, ceil_div(count, std::max(most / unit, Index{1}) * unit)), unit);
}

struct Block {
  Index first_row;
  Index rows;
  Index first_panel;
  Index panels;
};

// `left` holds the block's rows as [tile][step][tile.rows].
void multiply_block(const Tile& tile, Index steps, const Product& product, const Block& block,
                    const std::byte* left) {
  alignas(64) std::byte scratch[kChunkBytes];
  alignas(64) std::byte sums[kGroupPanels * kPanel * kBlockBytes];
  const Index row_sums = kPanel * tile.sum_bytes;
  const Index panel_sums = block.rows * row_sums;
  std::memset(sums, 0, static_cast<std::size_t>(block.panels * panel_sums));

  // A chunk of a float tile starts on a block of the weights that are decoded into it.
  const Index chunk = steps > 0 ? even_part(steps, tile.chunk_steps, kBlock / tile.step) : 1;
  for (Index step = 0; step < steps; step += chunk) {
    const Index count = std::min(chunk, steps - step);
    for (Index i = 0; i < block.panels; ++i) {
      const void* panel = product.load_panel(block.first_panel + i, step, count, scratch);
      for (Index row = 0; row < block.rows; row += tile.rows) {
        tile.multiply(left + (row * steps + step * tile.rows) * tile.row_bytes, panel, count,
                      std::min(tile.rows, block.rows - row),
                      sums + i * panel_sums + row * row_sums);
      }
    }
  }
  for (Index i = 0; i < block.panels; ++i) {
    product.store(block.first_panel + i, block.first_row, block.rows, sums + i * panel_sums);
  }
}

void multiply_slab(const Tile& tile, const ProductSize& size, const Product& product,
                   Index first_row, Index rows, std::byte* left) {
  const Index row_bytes = size.steps * tile.row_bytes;
  parallel_ranges(
      ceil_div(rows, tile.rows), tile.rows * size.steps * tile.step, [&](Index begin, Index end) {
        for (Index row = begin * tile.rows; row < std::min(rows, end * tile.rows); ++row) {
          const Index lane = row % tile.rows;
          product.place_row(first_row + row,
                            left + (row - lane) * row_bytes + lane * tile.row_bytes,
                            tile.rows * tile.row_bytes);
        }
      });

  const Index block_rows =
      even_part(rows, kBlockBytes / std::max<Index>(tile.sum_bytes, 4), tile.rows);
  const Index blocks = ceil_div(rows, block_rows);
  constexpr Index kTasksPerThread = 8;
  const Index group =
      std::clamp<Index>(blocks * size.panels / (threads() * kTasksPerThread), 1, kGroupPanels);
  const Index groups = ceil_div(size.panels, group);
  const auto task = [&](Index index) {
    const Index row = index / groups * block_rows;
    const Index panel = index % groups * group;
    const Block block{first_row + row, std::min(block_rows, rows - row), panel,
                      std::min(group, size.panels - panel)};
    multiply_block(tile, size.steps, product, block, left + row * row_bytes);
  };
  constexpr Index kSmallProduct = 4096;  // Panel steps: less work than a hand-over costs.
  if (rows * size.panels * size.steps * tile.step <= kSmallProduct) {
    for (Index index = 0; index < blocks * groups; ++index) task(index);
  } else {
    parallel_for(blocks * groups, task);
  }
}

}  // namespace

void multiply_blocked(const Tile& tile, const ProductSize& size, const Product& product) {
  if (size.rows == 0 || size.panels == 0) return;
  const Index row_bytes = size.steps * tile.row_bytes;
  const Index slab = even_part(size.rows, kSlabBytes / std::max<Index>(row_bytes, 1), tile.rows);
  const HostMemory left(slab * row_bytes);
  for (Index row = 0; row < size.rows; row += slab) {
    multiply_slab(tile, size, product, row, std::min(slab, size.rows - row), left.data());
  }
}

}  // namespace nybble::cpu
