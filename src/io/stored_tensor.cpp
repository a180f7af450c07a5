#include "io/stored_tensor.h"

#include <algorithm>
#include <bit>
#include <memory>
#include <utility>

#include "core/ascii.h"
#include "core/host_memory.h"
#include "core/shapes.h"
#include "io/file_error.h"

namespace nybble {
namespace {

// In pieces, so that the file's pages and their copy are not all held at once.
HostMemory aligned_copy(const char* data, Index bytes) {
  constexpr Index kPiece = 8 << 20;
  HostMemory copy(bytes);
  for (Index done = 0; done < bytes; done += kPiece) {
    const Index size = std::min(kPiece, bytes - done);
    std::copy_n(data + done, size, copy.data<char>() + done);
    release_file_pages(data, done + size);
  }
  return copy;
}

}  // namespace

static_assert(std::endian::native == std::endian::little, "files are viewed in place");

std::optional<Shape> checked_shape(std::span<const std::uint64_t> sizes) {
  if (std::ssize(sizes) > kMaxRank) return std::nullopt;
  Shape shape(sizes.begin(), sizes.end());  // A size past 63 bits turns negative.
  try {
    check_shape("load", shape);
  } catch (const ShapeError&) {
    return std::nullopt;
  }
  return shape;
}

Shape stored_shape(const std::filesystem::path& path, std::string_view name,
                   std::span<const std::uint64_t> sizes) {
  if (std::optional<Shape> shape = checked_shape(sizes)) return std::move(*shape);
  if (std::ssize(sizes) > kMaxRank) {
    reject_tensor(path, name, "has too many axes: ", sizes.size(), "; the limit is ", kMaxRank);
  }
  reject_tensor(path, name, "has too many elements: [",
                join_names(sizes, [](std::uint64_t size) { return std::to_string(size); }),
                "]; the limit is 2^58");
}

Tensor stored_tensor(const MappedFile& file, std::int64_t offset, DType dtype, const Shape& shape) {
  const char* data = file.bytes().data() + offset;
  if (file.is_borrowed()) return from_bytes(data, element_count(shape), dtype, shape);
  const Index bytes = element_count(shape) * itemsize(dtype);
  if (offset % itemsize(dtype) != 0) {
    const auto copy = std::make_shared<HostMemory>(aligned_copy(data, bytes));
    return converted_tensor(file, {copy, copy->data()}, dtype, shape);
  }
  const auto release = [keep_alive = file, data, bytes] { release_file_pages(data, bytes); };
  return from_memory(const_cast<char*>(data), dtype, shape,
                     {.deleter = release, .read_only = true, .file_backed = true});
}

Tensor converted_tensor(const MappedFile& file, const std::shared_ptr<void>& memory, DType dtype,
                        const Shape& shape) {
  return from_memory(memory.get(), dtype, shape,
                     {.deleter = [memory] {}, .read_only = !file.is_borrowed()});
}

void check_bools(const MappedFile& file, std::string_view name, std::string_view bytes) {
  if (!std::ranges::all_of(bytes, [](char byte) { return byte == 0 || byte == 1; })) {
    reject_tensor(file.path(), name, "is BOOL, but holds a byte other than 0 and 1");
  }
}

TensorInfo tensor_info(std::string name, const Shape& shape, DType dtype,
                       std::optional<Format> format, std::int64_t bytes) {
  const std::string_view type = format ? format->name() : nybble::name(dtype);
  return {std::move(name), shape, dtype, format, std::string(type), bytes};
}

TensorMap read_all(const UnreadTensors& tensors) {
  TensorMap result;
  for (const auto& [name, unread] : tensors) result.emplace(name, unread.read());
  return result;
}

}  // namespace nybble
