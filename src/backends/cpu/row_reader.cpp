#include "backends/cpu/row_reader.h"

#include "backends/cpu/panels.h"
#include "backends/cpu/strided.h"

namespace nybble::cpu {

void RowReader::read(Index row, void* out, DType dtype) {
  const Array& array = *array_;
  const Index count = array.shape.back();
  if (array.is_plain()) {
    const Index offset = offset_of(array, array.ndim() - 1, row) * itemsize(array.dtype);
    convert({array.data() + offset, array.dtype, array.strides.back()}, {out, dtype}, count);
    return;
  }

  const std::byte* bytes = array.data() + row * array.row_bytes();
  if (array.packed) {
    unpacked_.resize(static_cast<std::size_t>(array.row_bytes()));
    Panels(array).unpack_row(row, unpacked_.data());
    bytes = unpacked_.data();
  }
  if (array.format == nullptr) {
    convert({bytes, array.dtype}, {out, dtype}, count);
    return;
  }
  decoded_.resize(static_cast<std::size_t>(count));
  array.format->codec.decode({bytes, row_scales(array, row)}, 0, decoded_);
  convert({decoded_.data(), DType::kFloat32}, {out, dtype}, count);
}

}  // namespace nybble::cpu
