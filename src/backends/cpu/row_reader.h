#pragma once

#include "backends/array.h"
#include "backends/cpu/kernels.h"

namespace nybble::cpu {

/// Consecutive values of one row.
struct Stretch {
  Index row;
  Index first;
  Index count;
};

/// Reads the rows of an array in any layout: strided, quantized or packed. Any thread may call.
class RowReader {
 public:
  /// `array` must outlive this.
  explicit RowReader(const Array& array);

  /// Writes the values, converted to `dtype`.
  void read(const Stretch& stretch, void* out, DType dtype) const;

  /// The values as floats: where they lie if they can be, and otherwise in `scratch`.
  const float* floats(const Stretch& stretch, float* scratch) const;

 private:
  const std::byte* plain_address(const Stretch& stretch) const;
  void read_piece(const Stretch& piece, const Stretch& wanted, std::byte* out, DType dtype) const;
  void decode(const Stretch& piece, void* out) const;
  void decode_elements(const std::byte* codes, const Stretch& piece, float* out) const;

  const Array* array_;
  const Encoding* encoding_;
  const ElementKernels* kernels_;
  Index columns_;
  Index row_bytes_ = 0;
  Index unit_ = 1;  // Decoding starts on a multiple of this many values.
  DType decoded_dtype_;
  bool is_in_panels_;
  ElementLoops loops_{};
};

}  // namespace nybble::cpu
