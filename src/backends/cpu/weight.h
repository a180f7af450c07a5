#pragma once

#include "backends/array.h"
#include "backends/cpu/panels.h"
#include "backends/cpu/row_reader.h"

namespace nybble::cpu {

/// A rectangle of a product's output. Columns may reach past its edge.
struct OutputBlock {
  Index first_row;
  Index rows;
  Index first_column;
  Index columns;
};

/// The right operand of `linear`, in any layout, with its bias and its output.
class Weight {
 public:
  Weight(const Array& matrix, const Array* bias, const Array& out, Activations activations);

  Index panels() const { return panels_.count(); }
  Index panel_bytes() const { return panels_.offset(1, 0); }

  /// The integer method, or null if the product is in floats.
  const IntegerProduct* integer() const { return integer_; }
  /// Whether int8 activations have a scale for each block, and not for each row.
  bool has_blocks() const { return matrix_->quantized && matrix_->encoding()->block.columns != 0; }

  /// As `Product::load_panel`.
  const void* load_panel(Index panel, Index first_step, Index steps, std::byte* scratch) const;

  /// Whether `stream` works on this weight.
  bool can_stream() const { return matrix_->packed && stream_ != nullptr; }
  /// Multiplies one row by `count` panels, and writes sums[count][kPanel].
  void stream(const void* row, Index first_panel, Index count, void* sums) const;

  /// Finishes sums[rows][columns]. `row_scales` are those of all the activations, where they have
  /// one for each row.
  void store(const OutputBlock& block, const void* sums, const float* row_scales) const;

 private:
  const std::byte* packed_steps(Index panel, Index first_step, Index steps,
                                std::byte* scratch) const;
  const void* load_floats(Index panel, Index first, Index count, std::byte* scratch) const;
  void decode_floats(Index panel, Index first, Index count, std::byte* out) const;

  const Array* matrix_;
  const float* bias_;
  float* out_;
  Panels panels_;
  RowReader reader_;
  const WeightKernels* kernels_;
  const IntegerProduct* integer_ = nullptr;
  Stream stream_ = nullptr;
};

}  // namespace nybble::cpu
