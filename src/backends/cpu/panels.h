#pragma once

#include "backends/cpu/packings.h"

namespace nybble::cpu {

/// The packed layout of a matrix [N, K] with fast paths. It is the same for every instruction set.
///
/// Rows are grouped in panels of kPanel, and a panel is cut along K into the steps of its Packing.
/// Rows and values past the edge are zero bytes.
class Panels {
 public:
  /// `matrix` may be packed or not, and must outlive this. It may be a stack of matrices
  /// [E, N, K], of which this is the one at `index`. Each has panels of its own.
  explicit Panels(const Array& matrix, Index index = 0);

  Index rows() const { return rows_; }
  /// Where the rows start among those of a stack.
  Index first_row() const { return first_row_; }
  Index count() const { return ceil_div(rows_, kPanel); }
  Index steps() const { return steps_; }
  Index step_values() const { return packing_.values; }
  Index step_bytes() const { return kPanel * packing_.row_bytes; }
  Index panel_bytes() const { return steps() * step_bytes(); }
  /// How many matrices the stack has, and the bytes of them all.
  Index matrices() const { return matrix_->ndim() == 3 ? matrix_->shape[0] : 1; }
  Index bytes() const { return matrices() * count() * panel_bytes(); }

  /// Where a step starts, in bytes from the first panel of the stack.
  Index offset(Index panel, Index step) const {
    return (first_panel_ + panel) * panel_bytes() + step * step_bytes();
  }

  /// Where the steps of a panel lie, from `first_step` on, for a tile with `round` values a round.
  /// The matrix is packed or quantized.
  Lookahead source(Index panel, Index first_step, Index round) const;

  /// Packs some steps of one panel of an unpacked matrix whose rows are contiguous.
  void pack(Index panel, Index first_step, Index step_count, std::byte* out) const;

  /// Writes some steps of one row of a packed matrix, as they were before packing. Rows count on
  /// through the matrices that follow.
  void unpack_row(Index row, Index first_step, Index step_count, std::byte* out) const;
  void unpack_row(Index row, std::byte* out) const { unpack_row(row, 0, steps(), out); }

 private:
  /// Bytes of some steps of an unpacked row, whose last step may be short.
  Index unpacked_bytes(Index first_step, Index step_count) const;

  const Array* matrix_;
  Index rows_;
  Index first_row_;
  Index first_panel_;
  Packing packing_;
  Index steps_;
};

}  // namespace nybble::cpu
