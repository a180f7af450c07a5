#pragma once

#include <cstddef>
#include <span>

#include "formats/encoding.h"
#include "formats/levels.h"

namespace nybble {

/// Reads and rewrites, in place, a matrix whose elements and scales lie apart as `quantize` made
/// them. Threads may work on different rows at once, except to set a scale that those rows share.
class ElementMatrix {
 public:
  struct Storage {
    std::byte* codes;
    std::byte* scales;
    float* amax;  ///< Of NVFP4.
  };

  ElementMatrix(const Encoding& encoding, Index rows, Index columns, const Storage& storage);

  const LevelSpec& spec() const { return spec_; }
  Index rows() const { return rows_; }
  Index columns() const { return columns_; }
  Index parts() const { return encoding_.scale_columns(columns_); }
  /// How many rows share a scale.
  Index block_rows() const { return encoding_.has_one_scale() ? rows_ : encoding_.block.rows; }

  Coefficient scale(Index row, Index part) const;
  /// `stored` is one of `spec().scales`, or the number that is there.
  void set_scale(Index row, Index part, float stored) const;
  void set_levels(Index row, Index first_column, std::span<const float> levels) const;

  /// NVFP4's largest block has the largest scale, so it could only try smaller ones. This doubles
  /// the tensor scale and halves the others, if that changes no value.
  void make_headroom() const;

 private:
  std::byte* scale_address(Index row, Index part) const;

  Encoding encoding_;
  Index rows_;
  Index columns_;
  Storage storage_;
  LevelSpec spec_;
};

}  // namespace nybble
