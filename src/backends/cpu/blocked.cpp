// A task multiplies a block of rows by a strip of panels, one chunk of K at a time. The panels'
// chunk stays in cache for all the rows, and meanwhile the tiles fetch the next one.

#include "backends/cpu/blocked.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <optional>

#include "core/host_memory.h"
#include "core/parallel.h"
#include "nybble/device.h"

namespace nybble::cpu {
namespace {

constexpr Index kLine = 64;

// The left operand is laid out a slab at a time, which bounds the scratch space.
constexpr Index kSlabBytes = 16 << 20;

// Splits `count` into the fewest parts of at most `most`, evenly, in multiples of `unit`.
Index even_part(Index count, Index most, Index unit) {
  return round_up(ceil_div(count, ceil_div(count, std::max(most / unit, Index{1}) * unit)), unit);
}

// Things an odd number of cache lines apart do not compete for the same sets of a cache.
Index odd_lines(Index bytes) { return round_up(bytes, kLine) | kLine; }

// Rows that share their sets would push out the ones in use, so those are not fetched early.
Lookahead rows_after(const TileWork& work) {
  constexpr Index kSharingStride = 2048;
  const auto [first, stride] = work.left;
  if (stride % kSharingStride == 0) return {first, 0, 0};
  return {first + work.rows * stride, stride, kLine};
}

struct Block {
  Index first_row;
  Index rows;
  Index first_panel;
  Index panels;
};

// Cuts some rows of a product into tasks: as large as the caches allow, if that leaves every
// thread several.
class Blocks {
 public:
  Blocks(const Tile& tile, Index first_row, Index rows, Index panels)
      : first_row_(first_row), rows_(rows), panels_(panels) {
    constexpr Index kTasksPerThread = 6;
    constexpr Index kFewestRows = 48;  // Loading a panel must repay itself.
    const Index wanted = threads() > 1 ? threads() * kTasksPerThread : 1;
    const Index shared_out = ceil_div(rows, ceil_div(wanted, ceil_div(panels, kStripPanels)));
    height_ = even_part(rows, std::clamp(shared_out, kFewestRows, tile.block_rows), tile.rows);
    const Index down = ceil_div(rows, height_);
    // A strip narrower than the tile is slower, so it has to be needed more.
    width_ = std::clamp(down * panels / wanted, tile.panels, kStripPanels);
    width_ = std::clamp<Index>(down * panels / threads(), 1, width_);
    across_ = ceil_div(panels, width_);
    count_ = down * across_;
  }

  Index count() const { return count_; }
  Index height() const { return height_; }

  std::optional<Block> operator[](Index index) const {
    if (index >= count_) return std::nullopt;
    const Index row = index / across_ * height_;
    const Index panel = index % across_ * width_;
    return Block{first_row_ + row, std::min(height_, rows_ - row), panel,
                 std::min(width_, panels_ - panel)};
  }

 private:
  Index first_row_;
  Index rows_;
  Index panels_;
  Index height_;
  Index width_;
  Index across_;
  Index count_;
};

// One thread's share of a product, with its scratch space.
class Worker {
 public:
  Worker(const Tile& tile, const ProductSize& size, const Product& product, Index most_rows)
      : tile_(tile),
        product_(product),
        steps_(size.steps),
        chunk_(even_part(std::max<Index>(steps_, 1), tile.chunk_steps, size.unit / tile.step)),
        panel_bytes_(odd_lines(chunk_ * tile.panel_bytes + kLine)),
        row_sums_(kStrip * tile.sum_bytes),
        scratch_(tile.panels * panel_bytes_ + round_up(most_rows, kPanel) * row_sums_) {}

  // `left` starts at the block's first row.
  void multiply(const Block& block, ByteRows left, const std::optional<Block>& next) const {
    for (std::optional<Pass> pass = Pass{&block, 0, 0}; pass;) {
      const std::optional<Pass> following = after(*pass);
      const bool starts_next = !following && next;
      run(*pass, left, starts_next ? Pass{&*next, 0, 0} : following);
      pass = following;
    }
  }

 private:
  // All the rows of a block, times one chunk of as many of its panels as a tile takes.
  struct Pass {
    const Block* block;
    Index step;
    Index panel;  // Within the block.
  };

  Index panels_of(const Pass& pass) const {
    return std::min(tile_.panels, pass.block->panels - pass.panel);
  }

  std::optional<Pass> after(const Pass& pass) const {
    if (pass.panel + tile_.panels < pass.block->panels) {
      return Pass{pass.block, pass.step, pass.panel + tile_.panels};
    }
    if (pass.step + chunk_ < steps_) return Pass{pass.block, pass.step + chunk_, 0};
    return std::nullopt;
  }

  void run(const Pass& pass, ByteRows left, const std::optional<Pass>& next) const {
    const Block& block = *pass.block;
    TileWork work{.panel_count = panels_of(pass), .steps = std::min(chunk_, steps_ - pass.step)};
    for (Index i = 0; i < work.panel_count && work.steps > 0; ++i) {
      work.panels[i] = product_.load_panel(block.first_panel + pass.panel + i, pass.step,
                                           work.steps, scratch_.data() + i * panel_bytes_);
    }
    std::byte* sums = scratch_.data() + tile_.panels * panel_bytes_;
    const bool is_first = pass.step == 0 && pass.panel == 0;
    const bool is_last = !after(pass);

    // The shortest tiles are the slowest, so the rows are shared evenly.
    const Index tiles = ceil_div(block.rows, tile_.rows);
    const Index fetching = next ? std::min(panels_of(*next), tiles) : 0;
    for (Index i = 0, row = 0, stored = 0; i < tiles; ++i) {
      work.left = {left.data + row * left.stride + pass.step * tile_.row_bytes, left.stride};
      work.rows = block.rows / tiles + (i < block.rows % tiles ? 1 : 0);
      work.sums = sums + row * row_sums_ + pass.panel * kPanel * tile_.sum_bytes;
      // Each of the last tiles fetches a panel of the next pass; the others, the next rows.
      work.ahead = {};
      if (const Index panel = i - (tiles - fetching); next && panel >= 0) {
        work.ahead = product_.source_of(next->block->first_panel + next->panel + panel, next->step);
      }
      if (work.ahead.from == nullptr) work.ahead = rows_after(work);
      if (is_last) {
        product_.expect(
            {block.first_row + row, work.rows, block.first_panel * kPanel, block.panels * kPanel});
      }
      if (is_first) std::memset(sums + row * row_sums_, 0, work.rows * row_sums_);
      if (work.steps > 0) tile_.multiply(work);
      row += work.rows;

      // Storing as the sums finish lets the writes overlap the next tiles.
      while (is_last && stored < row && (row - stored >= kPanel || row == block.rows)) {
        const Index count = std::min(kPanel, row - stored);
        product_.store(
            {block.first_row + stored, count, block.first_panel * kPanel, block.panels * kPanel},
            sums + stored * row_sums_);
        stored += count;
      }
    }
  }

  const Tile& tile_;
  const Product& product_;
  Index steps_;
  Index chunk_;
  Index panel_bytes_;
  Index row_sums_;
  HostMemory scratch_;  // The panels, then the sums.
};

// `left` starts at `first_row`.
void multiply_slab(const Tile& tile, const ProductSize& size, const Product& product,
                   Index first_row, ByteRows left) {
  const Blocks blocks(tile, first_row, size.rows, size.panels);
  constexpr Index kSmallProduct = 8192;  // Panel steps: less work than a hand-over costs.
  const bool is_small = size.rows * size.panels * size.steps * tile.step <= kSmallProduct;
  const Index workers = is_small ? 1 : std::min<Index>(threads(), blocks.count());

  // A worker claims one task ahead, so that it knows what to fetch.
  std::atomic<Index> unclaimed = workers;
  parallel_for(workers, [&](Index first) {
    const Worker worker(tile, size, product, blocks.height());
    for (std::optional<Block> block = blocks[first]; block;) {
      const std::optional<Block> next = blocks[unclaimed++];
      worker.multiply(
          *block, {left.data + (block->first_row - first_row) * left.stride, left.stride}, next);
      block = next;
    }
  });
}

}  // namespace

Index task_count(const Tile& tile, const ProductSize& size) {
  return Blocks(tile, 0, size.rows, size.panels).count();
}

void multiply_blocked(const Tile& tile, const ProductSize& size, const Product& product) {
  if (size.rows == 0 || size.panels == 0) return;
  if (const ByteRows left = product.rows_in_place(); left.data != nullptr) {
    multiply_slab(tile, size, product, 0, left);
    return;
  }
  const Index stride = odd_lines(size.steps * tile.row_bytes);
  const Index slab = std::min(even_part(size.rows, kSlabBytes / stride, tile.rows), size.rows);
  const HostMemory left(slab * stride);
  for (Index first = 0; first < size.rows; first += slab) {
    const Index rows = std::min(slab, size.rows - first);
    parallel_ranges(ceil_div(rows, kPanel), kPanel * size.steps * tile.step,
                    [&](Index begin, Index end) {
                      for (Index row = begin * kPanel; row < end * kPanel; row += kPanel) {
                        product.place_rows(first + row, std::min(kPanel, rows - row),
                                           left.data() + row * stride, stride);
                      }
                    });
    multiply_slab(tile, {rows, size.panels, size.steps, size.unit}, product, first,
                  {left.data(), stride});
  }
}

}  // namespace nybble::cpu
