#pragma once

#include <cstdint>
#include <optional>

#include "backends/cpu/patches.h"
#include "backends/cpu/row_reader.h"
#include "formats/scales.h"

namespace nybble::cpu {

/// Quantizes to a format that stores elements and scales apart. It finds the peaks of a patch's
/// blocks, chooses their scales, and then scales, rounds and packs each row.
class ElementEncoder {
 public:
  /// The operands of primitive::Quantize, which must outlive this.
  ElementEncoder(const Array& x, const Array* peak, const Array* multiplier, std::uint64_t seed,
                 const Array& y);

  void run() const;

 private:
  struct Scratch;

  bool divides() const { return encoding_->family() == Family::kInteger; }
  void encode_patch(const Patch& patch, Scratch& scratch) const;
  void choose_scales(const Patch& patch, Index blocks, Scratch& scratch) const;
  bool only_multiplies(const Stretch& stretch) const;
  void refine(const Patch& patch, const float* values, Scratch& scratch) const;
  void scale(const Stretch& stretch, const float* values, Scratch& scratch) const;
  void write_codes(const Stretch& stretch, const float* values, Multipliers multipliers,
                   const float* upcoming, Scratch& scratch) const;
  std::byte* scale_address(Index row, Index column) const;

  RowReader reader_;
  const Array* y_;
  const Encoding* encoding_;
  const ElementKernels* kernels_;
  ElementLoops loops_;
  ScaleChooser chooser_;
  std::uint64_t seed_;
  Index row_bytes_;
  Index block_columns_;                 // Positive, even where a block is a whole row.
  std::optional<float> tensor_factor_;  // If there is one scale.
};

}  // namespace nybble::cpu
