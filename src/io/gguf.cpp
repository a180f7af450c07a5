// A GGUF file is a short header, metadata pairs, tensor descriptions, padding, and tensor data.

#include "io/gguf.h"

#include <algorithm>
#include <bit>
#include <iomanip>
#include <set>
#include <tuple>
#include <vector>

#include "core/shapes.h"
#include "io/byte_reader.h"
#include "io/file_limits.h"
#include "io/gguf_split.h"
#include "io/gguf_types.h"

namespace nybble {
namespace {

// Far beyond any real file. They keep a corrupt count from exhausting memory or the stack.
constexpr int kMaxArrayDepth = 8;
constexpr std::uint32_t kMaxDimensions = 8;

// The least that an entry takes, with an empty name.
constexpr std::uint64_t kMinPairBytes = 13;
constexpr std::uint64_t kMinEntryBytes = 24;

using ValueType = GgufValueType;

struct Header {
  std::uint64_t tensor_count;
  Json metadata;
};

struct Entry {
  std::string_view name;
  std::uint32_t type_id;
  Shape shape;
  std::uint64_t offset;  // From the start of the data.
  std::uint64_t bytes;
};

std::string_view read_string(ByteReader& in) { return in.read_bytes(in.read<std::uint64_t>()); }

// `items` counts those of all the arrays so far.
Json read_array(ByteReader& in, std::string_view key, int depth, std::uint64_t& items);

Json read_value(ByteReader& in, std::string_view key, ValueType type, int depth,
                std::uint64_t& items) {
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
      return read_array(in, key, depth + 1, items);
  }
  in.reject("key '", printable(key), "' has the unknown value type ",
            static_cast<std::uint32_t>(type));
}

Json read_array(ByteReader& in, std::string_view key, int depth, std::uint64_t& items) {
  if (depth > kMaxArrayDepth) {
    in.reject("key '", printable(key), "' nests arrays over ", kMaxArrayDepth, " deep");
  }
  const auto type = in.read<ValueType>();
  const auto length = in.read<std::uint64_t>();
  in.expect_room(length, 1, "array elements");
  items += length;
  if (items > kMaxParsedValues) {
    in.reject("key '", printable(key), "' brings the items of arrays to ", items, "; the limit is ",
              kMaxParsedValues);
  }
  Json::array_t elements;
  elements.reserve(length);
  for (std::uint64_t i = 0; i < length; ++i) {
    elements.push_back(read_value(in, key, type, depth, items));
  }
  return elements;
}

Json read_metadata(ByteReader& in, std::uint64_t count) {
  in.expect_room(count, kMinPairBytes, "metadata keys");
  check_file_limit(in.file().path(), "metadata keys", count, kMaxFileEntries);
  std::uint64_t items = 0;
  JsonMembers members;
  std::set<std::string_view> keys;
  for (std::uint64_t i = 0; i < count; ++i) {
    const std::string_view key = read_string(in);
    if (!keys.insert(key).second) in.reject("key '", printable(key), "' appears twice");
    members.emplace_back(key, read_value(in, key, in.read<ValueType>(), 0, items));
  }
  return make_json_object(std::move(members));
}

Header read_header(ByteReader& in) {
  reject_failed_download(in.file().path(), in.file().bytes());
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
  if (found == metadata.end()) return kGgufAlignment;
  const std::uint64_t alignment = found->is_number_integer() ? found->get<std::uint64_t>() : 0;
  if (!std::has_single_bit(alignment) || !std::in_range<std::uint32_t>(alignment)) {
    in.reject("general.alignment is not a 32-bit power of two");
  }
  return alignment;
}

Shape read_shape(ByteReader& in, std::string_view name) {
  const auto ndim = in.read<std::uint32_t>();
  if (ndim > kMaxDimensions) {
    reject_tensor(in.file().path(), name, "has ", ndim, " dimensions; the limit is ",
                  kMaxDimensions);
  }
  std::vector<std::uint64_t> sizes(ndim);
  for (std::uint64_t& size : sizes) size = in.read<std::uint64_t>();
  std::ranges::reverse(sizes);
  return stored_shape(in.file().path(), name, sizes);
}

Entry read_entry(ByteReader& in) {
  const std::string_view name = read_string(in);
  const Shape shape = read_shape(in, name);
  const auto type_id = in.read<std::uint32_t>();
  const auto offset = in.read<std::uint64_t>();

  const std::optional<GgufType> type = find_gguf_type(type_id);
  if (!type) return {name, type_id, shape, offset, 0};
  if (row_length(shape) % type->block_size != 0) {
    reject_tensor(in.file().path(), name, "has rows of ", row_length(shape), " values; ",
                  type->name, " needs a multiple of ", type->block_size);
  }
  return {name, type_id, shape, offset, static_cast<std::uint64_t>(type->bytes(shape))};
}

void check_placement(const ByteReader& in, std::vector<Entry>& entries, std::uint64_t alignment,
                     std::uint64_t data_size) {
  std::ranges::sort(entries, {},
                    [](const Entry& entry) { return std::tie(entry.offset, entry.bytes); });
  std::uint64_t previous_end = 0;
  for (const Entry& entry : entries) {
    if (entry.offset % alignment != 0) {
      reject_tensor(in.file().path(), entry.name, "has offset ", entry.offset,
                    "; expected a multiple of ", alignment);
    }
    if (entry.offset < previous_end)
      reject_tensor(in.file().path(), entry.name, "overlaps another");
    if (entry.offset > data_size || entry.bytes > data_size - entry.offset) {
      reject_tensor(in.file().path(), entry.name, "is cut off: it takes ", entry.bytes,
                    " bytes from byte ", entry.offset, " of the data, and the file has ",
                    data_size);
    }
    previous_end = entry.offset + entry.bytes;
  }
}

// A type that is newer than this reader is taken to fill the room before the next tensor.
void size_unknown_types(std::vector<Entry>& sorted, std::uint64_t data_size) {
  for (std::size_t i = 0; i < sorted.size(); ++i) {
    const std::uint64_t end = i + 1 < sorted.size() ? sorted[i + 1].offset : data_size;
    if (!find_gguf_type(sorted[i].type_id)) sorted[i].bytes = end - sorted[i].offset;
  }
}

// `earlier` counts the tensors of the parts before this one.
GgufEntries read_entries(ByteReader& in, std::uint64_t count, std::uint64_t alignment,
                         std::uint64_t earlier = 0) {
  in.expect_room(count, kMinEntryBytes, "tensor descriptions");
  check_file_limit(in.file().path(), "tensors", earlier + count, kMaxFileEntries);
  std::vector<Entry> entries;
  // Grown as they are read, so that a corrupt count reserves nothing.
  while (entries.size() < count) entries.push_back(read_entry(in));

  // A file without data may end before the padding.
  const std::uint64_t file_size = in.file().bytes().size();
  const std::uint64_t padded = (in.position() + alignment - 1) / alignment * alignment;
  const std::uint64_t data_start = std::min(padded, file_size);
  check_placement(in, entries, alignment, file_size - data_start);
  size_unknown_types(entries, file_size - data_start);

  GgufEntries placed;
  for (const Entry& entry : entries) {
    const GgufEntry value{in.file(), entry.type_id, entry.shape,
                          static_cast<Index>(data_start + entry.offset),
                          static_cast<Index>(entry.bytes)};
    if (!placed.emplace(entry.name, value).second) {
      reject_tensor(in.file().path(), entry.name, "appears twice");
    }
  }
  return placed;
}

// One of the counts with which llama.cpp marks the parts of a split model.
std::optional<std::size_t> split_number(const Json& metadata, const char* key) {
  const auto found = metadata.find(key);
  if (found == metadata.end() || !found->is_number_integer()) return std::nullopt;
  return found->get<std::size_t>();
}

// The files of the model that `file` is a part of. None unless it is split.
std::vector<std::string> find_parts(const MappedFile& file, const Json& metadata) {
  const std::size_t count = split_number(metadata, "split.count").value_or(0);
  if (count < 2 || file.is_borrowed()) return {};
  check_file_limit(file.path(), "parts", count, kMaxModelFiles);
  std::vector<std::string> parts = gguf_parts(file.path().string());
  if (parts.size() != count) {
    reject_file(file.path(), "is one of ", count, " parts of a model; to be found together, they ",
                "must be named NAME-00001-of-", std::setfill('0'), std::setw(5),
                std::to_string(count), ".gguf and so on");
  }
  return parts;
}

MappedFile open_part(const std::vector<std::string>& parts, std::size_t index) {
  if (std::error_code error; !std::filesystem::exists(parts[index], error) && !error) {
    throw IoError(message(parts[index], ": part ", index + 1, " of ", parts.size(),
                          " is missing; put all the parts in one folder"));
  }
  return MappedFile(parts[index]);
}

// Returns the first part's metadata, which is the model's.
Json read_parts(const std::vector<std::string>& parts, GgufEntries& entries) {
  Json metadata;
  std::optional<std::size_t> total;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    ByteReader in{open_part(parts, i)};
    Header header = read_header(in);
    if (i == 0) total = split_number(header.metadata, "split.tensors.count");
    if (split_number(header.metadata, "split.no") != i ||
        split_number(header.metadata, "split.count") != parts.size() ||
        split_number(header.metadata, "split.tensors.count") != total) {
      in.reject("is not part ", i + 1, " of ", parts.size(), " of the same model as the others");
    }
    GgufEntries own =
        read_entries(in, header.tensor_count, alignment_of(in, header.metadata), entries.size());
    entries.merge(own);
    if (!own.empty()) reject_tensor(parts[i], own.begin()->first, "is also in an earlier part");
    if (i == 0) metadata = std::move(header.metadata);
  }
  if (total && total != entries.size()) {
    reject_file(parts[0], "its parts hold ", entries.size(), " tensors; expected ", *total);
  }
  for (const char* key : {"split.no", "split.count", "split.tensors.count"}) metadata.erase(key);
  return metadata;
}

Metadata as_text(const Json& metadata, bool (*is_wanted)(std::string_view key)) {
  Metadata text;
  for (const auto& [key, value] : metadata.get_ref<const Json::object_t&>()) {
    if (is_wanted(key)) text.emplace(key, text_of(value));
  }
  return text;
}

}  // namespace

GgufFile::GgufFile(const MappedFile& file, ExpertScales expert_scales) {
  ByteReader in{file};
  Header header = read_header(in);
  GgufEntries entries;
  if (const std::vector<std::string> parts = find_parts(file, header.metadata); !parts.empty()) {
    metadata_ = read_parts(parts, entries);
  } else {
    metadata_ = std::move(header.metadata);
    entries = read_entries(in, header.tensor_count, alignment_of(in, metadata_));
  }
  Metadata own = as_text(metadata_, is_own_key);
  const Descriptions descriptions = take_descriptions(file.path(), own);
  tensors_ = gguf_tensors(entries, descriptions, expert_scales);
}

Metadata GgufFile::text_metadata() const {
  return as_text(metadata_, [](std::string_view key) { return !is_own_key(key); });
}

Json read_gguf_metadata(const std::filesystem::path& path) {
  ByteReader in{MappedFile(path)};
  Json metadata = read_header(in).metadata;
  const std::vector<std::string> parts = find_parts(in.file(), metadata);
  if (parts.empty() || parts[0] == path) return metadata;
  ByteReader first{open_part(parts, 0)};
  return read_header(first).metadata;
}

}  // namespace nybble
