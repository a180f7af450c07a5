#pragma once

#include <algorithm>

#include "core/parallel.h"
#include "core/shapes.h"
#include "nybble/format.h"

namespace nybble::cpu {

/// A rectangle of a tensor whose leading axes are taken as rows.
struct Patch {
  Index row;
  Index rows;
  Index column;
  Index columns;
};

/// Cuts a tensor into patches of whole blocks, as small as the first-level cache if blocks allow.
class Patches {
 public:
  static constexpr Index kWidth = 2048;

  /// Both sizes of `block` are positive.
  explicit Patches(const Shape& shape, BlockShape block = 1)
      : rows_(row_count(shape)),
        columns_(row_length(shape)),
        height_(block.rows),
        width_(round_up(kWidth, block.columns)),
        across_(ceil_div(columns_, width_)) {}

  Index count() const { return ceil_div(rows_, height_) * across_; }
  /// The most columns that a patch has.
  Index width() const { return std::min(width_, columns_); }

  Patch operator[](Index index) const {
    const Index row = index / across_ * height_;
    const Index column = index % across_ * width_;
    return {row, std::min(height_, rows_ - row), column, std::min(width_, columns_ - column)};
  }

  /// Calls `body(begin, end)` in parallel on ranges of patches that cover them all.
  void for_ranges(FunctionRef<void(Index, Index)> body) const {
    parallel_ranges(count(), std::min(height_, rows_) * width(), body);
  }

  template <class Body>
  void for_each(const Body& body) const {
    for_ranges([&](Index begin, Index end) {
      for (Index index = begin; index < end; ++index) body((*this)[index]);
    });
  }

 private:
  Index rows_;
  Index columns_;
  Index height_;
  Index width_;
  Index across_;
};

}  // namespace nybble::cpu
