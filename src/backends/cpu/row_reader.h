#pragma once

#include <vector>

#include "backends/array.h"

namespace nybble::cpu {

/// Reads the rows of an array in any layout: strided, quantized or packed. For one thread.
class RowReader {
 public:
  explicit RowReader(const Array& array) : array_(&array) {}

  /// Writes the values of `row`, converted to `dtype`.
  void read(Index row, void* out, DType dtype);

 private:
  const Array* array_;
  std::vector<std::byte> unpacked_;
  std::vector<float> decoded_;
};

/// Where the scales of `row` are, or null if `array` has none apart from its codes.
inline std::byte* row_scales(const Array& array, Index row) {
  return array.scales ? array.scales->data() + row * itemsize(array.scales->dtype) : nullptr;
}

}  // namespace nybble::cpu
