#include "io/numpy.h"

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <utility>

#include "io/file_error.h"
#include "io/json_file.h"
#include "io/npy_header.h"
#include "io/tensor_parts.h"
#include "io/zip_reader.h"
#include "nybble/ops/shape.h"

namespace nybble {
namespace {

// A .npy file, alone or in an archive.
struct Source {
  MappedFile file;
  std::string name;
  Index bytes;
  std::function<ByteStream()> open;
};

NpyHeader read_header(const Source& source, const ByteStream& stream) {
  Index left = source.bytes;
  return read_npy_header(source.file.path(), source.name, [&](Index count) {
    if (count > left) reject_tensor(source.file.path(), source.name, "is cut off in its header");
    left -= count;
    std::string bytes(count, '\0');
    stream(bytes.data(), count);
    return bytes;
  });
}

// The memory grows as bytes arrive, so that a compressed array must earn the size that it claims.
std::shared_ptr<char> read_growing(const Source& source, const ByteStream& stream, Index bytes) {
  constexpr Index kFirstPiece = 1 << 20;
  std::unique_ptr<char, decltype(&std::free)> memory(nullptr, std::free);
  for (Index done = 0; done < bytes;) {
    const Index size = std::min(bytes, std::max(kFirstPiece, 2 * done));
    char* old = memory.release();
    char* grown = static_cast<char*>(std::realloc(old, size));
    memory.reset(grown == nullptr ? old : grown);
    if (grown == nullptr) {
      throw MemoryError(message(source.file.path().string(), ": cannot allocate ", bytes,
                                " bytes for tensor '", printable(source.name), "'"));
    }
    stream(grown + done, size - done);
    done = size;
  }
  return memory;
}

void swap_bytes(char* data, Index bytes, DType dtype) {
  const Index width = itemsize(dtype) / (is_complex(dtype) ? 2 : 1);
  for (Index at = 0; at < bytes; at += width) std::reverse(data + at, data + at + width);
}

Tensor read_array(const Source& source) {
  const ByteStream stream = source.open();
  const NpyHeader header = read_header(source, stream);
  if (!header.dtype) {
    reject_tensor(source.file.path(), source.name,
                  header.type == "object"
                      ? "holds pickled Python objects, which nybble never loads"
                      : message("has dtype ", header.type,
                                ", which nybble lacks; convert it with NumPy's astype"));
  }
  const DType dtype = *header.dtype;
  const Index bytes = element_count(header.shape) * itemsize(dtype);
  const std::shared_ptr<char> memory = read_growing(source, stream, bytes);
  if (header.is_big_endian) swap_bytes(memory.get(), bytes, dtype);
  if (dtype == DType::kBool)
    check_bools(source.file, source.name, {memory.get(), static_cast<std::size_t>(bytes)});

  Shape stored = header.shape;
  if (!header.is_fortran_order) return converted_tensor(source.file, memory, dtype, stored);
  std::ranges::reverse(stored);
  return transpose(converted_tensor(source.file, memory, dtype, stored));
}

UnreadTensor open_array(const Source& source) {
  const NpyHeader header = read_header(source, source.open());
  const Index bytes = source.bytes - header.bytes;
  if (header.dtype) {
    const Index needed = element_count(header.shape) * itemsize(*header.dtype);
    if (bytes != needed) {
      reject_tensor(source.file.path(), source.name,
                    bytes < needed ? "is cut off" : "is followed by other data", ": ", header.type,
                    " ", header.shape, " takes ", needed, " bytes, and there are ", bytes);
    }
  }
  return {{source.name, header.shape, header.dtype, {}, header.type, bytes},
          [source] { return read_array(source); }};
}

// An array of that name and another type is somebody's tensor.
Metadata take_metadata(const MappedFile& file, UnreadTensors& arrays) {
  const auto found = arrays.find(kMetadataName);
  if (found == arrays.end() || found->second.info.dtype != DType::kUInt8 ||
      found->second.info.shape.size() != 1)
    return {};
  const HostBytes text(found->second.read());
  arrays.erase(found);
  const Json json =
      parse_json_object(text.view(), message(file.path().string(), ": ", kMetadataName));
  Metadata metadata;
  for (const auto& [key, value] : json.get_ref<const Json::object_t&>())
    metadata.emplace(key, text_of(value));
  return metadata;
}

}  // namespace

OpenedFile open_npy(const MappedFile& file, const std::string& name) {
  reject_failed_download(file.path(), file.bytes());
  const auto open = [file]() -> ByteStream {
    return [next = file.bytes().data()](char* destination, Index count) mutable {
      std::copy_n(next, count, destination);
      next += count;
    };
  };
  return {.tensors = {{name, open_array({file, name, file.size(), open})}}};
}

OpenedFile open_npz(const MappedFile& file) {
  constexpr std::string_view kExtension = ".npy";
  reject_failed_download(file.path(), file.bytes());
  OpenedFile arrays;
  for (const ZipMember& member : read_zip(file)) {
    std::string name = member.name;
    if (name.ends_with(kExtension)) name.resize(name.size() - kExtension.size());
    if (!arrays.tensors.emplace(name, open_array({file, name, member.bytes, member.open})).second) {
      reject_tensor(file.path(), name, "appears twice");
    }
  }
  arrays.metadata = take_metadata(file, arrays.tensors);
  return join_parts(file.path(), std::move(arrays));
}

}  // namespace nybble
