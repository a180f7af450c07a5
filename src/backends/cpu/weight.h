#pragma once

#include <algorithm>

#include "backends/array.h"
#include "backends/cpu/blocked.h"
#include "backends/cpu/panels.h"
#include "backends/cpu/row_reader.h"

namespace nybble::cpu {

/// The right operand of `linear`, in any layout, with its bias and its output.
class Weight {
 public:
  /// `matrix` may be a stack, as for `Panels`. `bias` may be null, and `out` is row-major.
  Weight(const Array& matrix, Index index, const float* bias, float* out, Activations activations);

  Index panels() const { return panels_.count(); }
  /// A product takes the values along K in multiples of this.
  Index step_values() const { return std::max(panels_.step_values(), kBlock); }
  Index panel_bytes() const { return panels_.panel_bytes(); }

  /// The integer method, or null if the product is in floats.
  const IntegerProduct* integer() const { return integer_; }
  /// Whether int8 activations have a scale for each block, and not for each row.
  bool has_blocks() const { return matrix_->quantized && matrix_->encoding()->block.columns != 0; }

  /// As those of `Product`.
  const void* load_panel(Index panel, Index first_step, Index steps, std::byte* scratch) const;
  Lookahead source_of(Index panel, Index first_step) const;

  /// Whether `stream` works on this weight.
  bool can_stream() const { return matrix_->packed && stream_ != nullptr; }

  /// Multiplies one row by `count` panels, and writes sums[count][kPanel].
  void stream(const void* row, Index first_panel, Index count, void* sums) const;

  void expect(const OutputBlock& block) const;
  /// Finishes sums[rows][kStrip], or one row of any length. `row_scales` are those of all the
  /// activations, where they have one for each row.
  void store(const OutputBlock& block, const void* sums, const float* row_scales) const;

 private:
  const std::byte* packed_steps(Index panel, Index first_step, Index steps,
                                std::byte* scratch) const;
  const void* load_floats(Index panel, Index first, Index count, std::byte* scratch) const;
  void decode_floats(Index panel, Index first, Index count, std::byte* out) const;

  const Array* matrix_;
  Index index_;
  const float* bias_;
  float* out_;
  Panels panels_;
  RowReader reader_;
  const WeightKernels* kernels_;
  const IntegerProduct* integer_ = nullptr;
  Stream stream_ = nullptr;
};

}  // namespace nybble::cpu
