#include "io/stored_tensor.h"

#include <bit>

#include "core/shapes.h"

namespace nybble {

static_assert(std::endian::native == std::endian::little, "files are viewed in place");

std::optional<Shape> checked_shape(std::span<const std::uint64_t> sizes) {
  Shape shape(sizes.begin(), sizes.end());  // A size past 63 bits turns negative.
  try {
    check_shape("load", shape);
  } catch (const ShapeError&) {
    return std::nullopt;
  }
  return shape;
}

Tensor stored_tensor(const MappedFile& file, std::int64_t offset, DType dtype, const Shape& shape) {
  const char* data = file.bytes().data() + offset;
  if (offset % itemsize(dtype) != 0) return from_bytes(data, element_count(shape), dtype, shape);
  return from_memory(const_cast<char*>(data), dtype, shape,
                     {.deleter = [keep_alive = file] {}, .read_only = true, .file_backed = true});
}

}  // namespace nybble
