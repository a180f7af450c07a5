#pragma once

#include <cstddef>

#include "backends/cpu/kernels.h"

namespace nybble::cpu {

/// The most that a panel's chunk takes, in any form.
inline constexpr Index kChunkBytes = 64 << 10;

/// A rectangle of a product's output. Columns may reach past its edge.
struct OutputBlock {
  Index first_row;
  Index rows;
  Index first_column;
  Index columns;
};

/// Asks for the first `bytes` of `count` rows. Rows of an output are too short and too far apart
/// for the processor to fetch them unasked.
inline void fetch_rows(ByteRows rows, Index count, Index bytes) {
  for (Index row = 0; row < count; ++row) {
    for (Index at = 0; at < bytes; at += 64)
      __builtin_prefetch(rows.data + row * rows.stride + at, 0, 2);
  }
}

/// The operands of one product, as the shared loop nest asks for them. Any thread may call.
class Product {
 public:
  Product() = default;
  Product(const Product&) = delete;
  Product& operator=(const Product&) = delete;
  virtual ~Product() = default;

  /// The left operand, if the tile can read it where it lies; otherwise null.
  virtual ByteRows rows_in_place() const { return {}; }

  /// Writes up to kPanel rows of the left operand as the tile takes them, `stride` bytes apart.
  /// Needed unless they are in place.
  virtual void place_rows(Index /*first*/, Index /*count*/, std::byte* /*out*/,
                          Index /*stride*/) const {}

  /// Some steps of a panel as the tile takes them: in `scratch`, unless they already exist.
  virtual const void* load_panel(Index panel, Index first_step, Index steps,
                                 std::byte* scratch) const = 0;

  /// The memory that `load_panel` will read, if it is worth fetching early.
  virtual Lookahead source_of(Index /*panel*/, Index /*first_step*/) const { return {}; }

  /// Hears of a block some time before `store` gets it, so that it can fetch its memory.
  virtual void expect(const OutputBlock& /*block*/) const {}

  /// Takes the finished sums [rows][kStrip] of whole panels, and may overwrite them. The space of
  /// kPanel rows can always be read.
  virtual void store(const OutputBlock& block, void* sums) const = 0;
};

struct ProductSize {
  Index rows;
  Index panels;
  Index steps;
  /// Chunks of K start on a multiple of this many values, as the blocks of weights do.
  Index unit = kBlock;
};

/// The loop nest of every product. Each output is summed by one thread, in the order of K.
void multiply_blocked(const Tile& tile, const ProductSize& size, const Product& product);

/// How many tasks the threads share for it.
Index task_count(const Tile& tile, const ProductSize& size);

}  // namespace nybble::cpu
