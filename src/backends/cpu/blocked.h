#pragma once

#include <cstddef>

#include "backends/cpu/kernels.h"

namespace nybble::cpu {

/// The most that a panel's chunk takes, in any form.
inline constexpr Index kChunkBytes = 24 << 10;

/// The operands of one product, as the shared loop nest asks for them. Any thread may call.
class Product {
 public:
  Product() = default;
  Product(const Product&) = delete;
  Product& operator=(const Product&) = delete;
  virtual ~Product() = default;

  /// Writes a row of the left operand as the tile takes it, with steps `stride` bytes apart.
  virtual void place_row(Index row, std::byte* out, Index stride) const = 0;

  /// Some steps of a panel as the tile takes them: in `scratch`, unless they already exist.
  virtual const void* load_panel(Index panel, Index first_step, Index steps,
                                 std::byte* scratch) const = 0;

  /// Takes the finished sums[rows][kPanel] of a panel.
  virtual void store(Index panel, Index first_row, Index rows, const void* sums) const = 0;
};

struct ProductSize {
  Index rows;
  Index panels;
  Index steps;
};

/// The loop nest of every product. Each output is summed by one thread, in the order of K.
void multiply_blocked(const Tile& tile, const ProductSize& size, const Product& product);

}  // namespace nybble::cpu
