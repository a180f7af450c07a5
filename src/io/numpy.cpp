#include "io/numpy.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <utility>

#include "io/file_limits.h"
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
  Index bytes_of_all;  // With the other arrays of the archive.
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

// Where the system promises more memory than it has, no allocation would fail: the process would be
// killed. A small archive can hold that much.
void check_fits_memory(const Source& source) {
  static const Index kPhysicalBytes = Index{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE);
  if (kPhysicalBytes > 0 && source.bytes_of_all > kPhysicalBytes) {
    throw MemoryError(message(source.file.path().string(), ": loading it copies ",
                              source.bytes_of_all, " bytes, and this machine has ", kPhysicalBytes,
                              " of memory; save it as .safetensors, which is mapped"));
  }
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
  // The metadata has a limit of its own, and `inspect` reads it from an archive of any size.
  if (source.bytes > static_cast<Index>(kMaxParsedBytes) || source.name != kMetadataName)
    check_fits_memory(source);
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
  check_file_limit(file.path(), "bytes of metadata", found->second.info.bytes, kMaxParsedBytes);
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
  return {.tensors = {{name, open_array({file, name, file.size(), open, file.size()})}}};
}

OpenedFile open_npz(const MappedFile& file) {
  constexpr std::string_view kExtension = ".npy";
  reject_failed_download(file.path(), file.bytes());
  const std::vector<ZipMember> members = read_zip(file);
  Index bytes_of_all = 0;
  for (const ZipMember& member : members) bytes_of_all += member.bytes;

  OpenedFile arrays;
  Index header_bytes = 0;  // They deflate too, so the file's size does not bound the work.
  for (const ZipMember& member : members) {
    std::string name = member.name;
    if (name.ends_with(kExtension)) name.resize(name.size() - kExtension.size());
    UnreadTensor array = open_array({file, name, member.bytes, member.open, bytes_of_all});
    header_bytes += member.bytes - array.info.bytes;
    check_file_limit(file.path(), "bytes of npy headers", header_bytes, kMaxParsedBytes);
    if (!arrays.tensors.emplace(name, std::move(array)).second) {
      reject_tensor(file.path(), name, "appears twice");
    }
  }
  arrays.metadata = take_metadata(file, arrays.tensors);
  return join_parts(file.path(), std::move(arrays));
}

}  // namespace nybble
