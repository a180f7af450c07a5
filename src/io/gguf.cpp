// A GGUF file is a short header, metadata pairs, tensor descriptions, padding, and tensor data.

#include "io/gguf.h"

#include <algorithm>
#include <bit>
#include <set>
#include <tuple>
#include <vector>

#include "core/shapes.h"
#include "io/byte_reader.h"
#include "io/gguf_types.h"
#include "io/stored_tensor.h"
#include "nybble/quantize.h"

namespace nybble {
namespace {

constexpr std::uint64_t kDefaultAlignment = 32;

// Far beyond any real file. They keep a corrupt count from exhausting memory or the stack.
constexpr std::uint64_t kMaxArrayLength = 1 << 24;
constexpr int kMaxArrayDepth = 8;
constexpr std::uint32_t kMaxDimensions = 8;

// The least that an entry takes, with an empty name.
constexpr std::uint64_t kMinPairBytes = 13;
constexpr std::uint64_t kMinDescriptionBytes = 24;

enum class ValueType : std::uint32_t {
  kUInt8,
  kInt8,
  kUInt16,
  kInt16,
  kUInt32,
  kInt32,
  kFloat32,
  kBool,
  kString,
  kArray,
  kUInt64,
  kInt64,
  kFloat64,
};

struct Header {
  std::uint64_t tensor_count;
  Json metadata;
};

struct Description {
  std::string_view name;
  GgufType type;
  Shape shape;
  std::uint64_t offset;  // From the start of the data.
  std::uint64_t bytes;
};

std::string_view read_string(ByteReader& in) { return in.read_bytes(in.read<std::uint64_t>()); }

Json read_array(ByteReader& in, std::string_view key, int depth);

Json read_value(ByteReader& in, std::string_view key, ValueType type, int depth) {
  switch (type) {
    case ValueType::kUInt8:
      return in.read<std::uint8_t>();
    case ValueType::kInt8:
      return in.read<std::int8_t>();
    case ValueType::kUInt16:
      return in.read<std::uint16_t>();
    case ValueType::kInt16:
      return in.read<std::int16_t>();
    case ValueType::kUInt32:
      return in.read<std::uint32_t>();
    case ValueType::kInt32:
      return in.read<std::int32_t>();
    case ValueType::kUInt64:
      return in.read<std::uint64_t>();
    case ValueType::kInt64:
      return in.read<std::int64_t>();
    case ValueType::kFloat32:
      return in.read<float>();
    case ValueType::kFloat64:
      return in.read<double>();
    case ValueType::kBool:
      return in.read<std::uint8_t>() != 0;
    case ValueType::kString:
      return std::string(read_string(in));
    case ValueType::kArray:
      return read_array(in, key, depth + 1);
  }
  in.reject("key '", printable(key), "' has the unknown value type ",
            static_cast<std::uint32_t>(type));
}

Json read_array(ByteReader& in, std::string_view key, int depth) {
  if (depth > kMaxArrayDepth) {
    in.reject("key '", printable(key), "' nests arrays over ", kMaxArrayDepth, " deep");
  }
  const auto type = in.read<ValueType>();
  const auto length = in.read<std::uint64_t>();
  in.expect_room(length, 1, "array elements");
  if (length > kMaxArrayLength) {
    in.reject("key '", printable(key), "' has ", length, " elements; the limit is ",
              kMaxArrayLength);
  }
  Json::array_t elements;
  for (std::uint64_t i = 0; i < length; ++i) elements.push_back(read_value(in, key, type, depth));
  return elements;
}

Json read_metadata(ByteReader& in, std::uint64_t count) {
  in.expect_room(count, kMinPairBytes, "metadata keys");
  JsonMembers members;
  std::set<std::string_view> keys;
  for (std::uint64_t i = 0; i < count; ++i) {
    const std::string_view key = read_string(in);
    if (!keys.insert(key).second) in.reject("key '", printable(key), "' appears twice");
    members.emplace_back(key, read_value(in, key, in.read<ValueType>(), 0));
  }
  return make_json_object(std::move(members));
}

Header read_header(ByteReader& in) {
  reject_lfs_pointer(in.file().path(), in.file().bytes());
  if (const std::string_view magic = in.read_bytes(4); magic != "GGUF") {
    in.reject("not a GGUF file: it begins with '", printable(magic), "'");
  }
  const auto version = in.read<std::uint32_t>();
  if (version == 2U << 24 || version == 3U << 24) {
    in.reject("is big-endian GGUF; only little-endian files are supported");
  }
  if (version != 2 && version != 3) in.reject("is GGUF version ", version, "; expected 2 or 3");
  const auto tensor_count = in.read<std::uint64_t>();
  const auto key_count = in.read<std::uint64_t>();
  return {tensor_count, read_metadata(in, key_count)};
}

std::uint64_t alignment_of(const ByteReader& in, const Json& metadata) {
  const auto found = metadata.find("general.alignment");
  if (found == metadata.end()) return kDefaultAlignment;
  const std::uint64_t alignment = found->is_number_integer() ? found->get<std::uint64_t>() : 0;
  if (!std::has_single_bit(alignment) || !std::in_range<std::uint32_t>(alignment)) {
    in.reject("general.alignment is not a 32-bit power of two");
  }
  return alignment;
}

template <class... Parts>
[[noreturn]] void reject_tensor(const ByteReader& in, std::string_view name,
                                const Parts&... cause) {
  in.reject("tensor '", printable(name), "' ", cause...);
}

Shape read_shape(ByteReader& in, std::string_view name) {
  const auto ndim = in.read<std::uint32_t>();
  if (ndim > kMaxDimensions) {
    reject_tensor(in, name, "has ", ndim, " dimensions; the limit is ", kMaxDimensions);
  }
  std::vector<std::uint64_t> sizes(ndim);
  for (std::uint64_t& size : sizes) size = in.read<std::uint64_t>();
  std::ranges::reverse(sizes);
  const std::optional<Shape> shape = checked_shape(sizes);
  if (!shape) reject_tensor(in, name, "has too many elements or axes");
  return *shape;
}

Description read_description(ByteReader& in) {
  const std::string_view name = read_string(in);
  const Shape shape = read_shape(in, name);
  const auto type_id = in.read<std::uint32_t>();
  const auto offset = in.read<std::uint64_t>();

  const std::optional<GgufType> type = find_gguf_type(type_id);
  if (!type) {
    reject_tensor(in, name, "has type ", gguf_type_name(type_id), "; supported are ",
                  supported_gguf_types());
  }
  const std::int64_t row_length = shape.empty() ? 1 : shape.back();
  if (row_length % type->block_size != 0) {
    reject_tensor(in, name, "has rows of ", row_length, " values; ", gguf_type_name(type_id),
                  " needs a multiple of ", type->block_size);
  }
  const std::int64_t bytes = element_count(shape) / type->block_size * type->block_bytes;
  return {name, *type, shape, offset, static_cast<std::uint64_t>(bytes)};
}

void check_placement(const ByteReader& in, std::vector<Description>& descriptions,
                     std::uint64_t alignment, std::uint64_t data_size) {
  std::ranges::sort(descriptions, {},
                    [](const Description& d) { return std::tie(d.offset, d.bytes); });
  std::uint64_t previous_end = 0;
  for (const Description& d : descriptions) {
    if (d.offset % alignment != 0) {
      reject_tensor(in, d.name, "has offset ", d.offset, "; expected a multiple of ", alignment);
    }
    if (d.offset < previous_end) reject_tensor(in, d.name, "overlaps another");
    if (d.offset > data_size || d.bytes > data_size - d.offset) {
      reject_tensor(in, d.name, "is cut off: it takes ", d.bytes, " bytes from byte ", d.offset,
                    " of the data, and the file has ", data_size);
    }
    previous_end = d.offset + d.bytes;
  }
}

Tensor view_tensor(const MappedFile& file, std::uint64_t data_start, const Description& d) {
  const auto offset = static_cast<std::int64_t>(data_start + d.offset);
  if (!d.type.format) return stored_tensor(file, offset, d.type.dtype, d.shape);
  const Shape bytes{static_cast<std::int64_t>(d.bytes)};
  return from_codes(*d.type.format, d.shape, stored_tensor(file, offset, DType::kUInt8, bytes));
}

TensorMap read_tensors(ByteReader& in, std::uint64_t count, std::uint64_t alignment) {
  in.expect_room(count, kMinDescriptionBytes, "tensor descriptions");
  std::vector<Description> descriptions;
  // Grown as they are read, so that a corrupt count reserves nothing.
  while (descriptions.size() < count) descriptions.push_back(read_description(in));

  // A file without data may end before the padding.
  const std::uint64_t file_size = in.file().bytes().size();
  const std::uint64_t padded = (in.position() + alignment - 1) / alignment * alignment;
  const std::uint64_t data_start = std::min(padded, file_size);
  check_placement(in, descriptions, alignment, file_size - data_start);

  TensorMap tensors;
  for (const Description& d : descriptions) {
    if (tensors.contains(d.name)) reject_tensor(in, d.name, "appears twice");
    tensors.emplace(d.name, view_tensor(in.file(), data_start, d));
  }
  return tensors;
}

}  // namespace

GgufFile::GgufFile(const std::filesystem::path& path) {
  ByteReader in{MappedFile(path)};
  Header header = read_header(in);
  metadata_ = std::move(header.metadata);
  tensors_ = read_tensors(in, header.tensor_count, alignment_of(in, metadata_));
}

Json read_gguf_metadata(const std::filesystem::path& path) {
  ByteReader in{MappedFile(path)};
  return read_header(in).metadata;
}

}  // namespace nybble
