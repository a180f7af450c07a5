// A safetensors file is a 64-bit length, a JSON header of that length, and the tensors' bytes.

#include "io/safetensors.h"

#include <algorithm>
#include <cstring>
#include <system_error>
#include <tuple>
#include <vector>

#include "core/ascii.h"
#include "core/shapes.h"
#include "io/file.h"
#include "io/file_error.h"
#include "io/file_type.h"
#include "io/json_file.h"
#include "io/safetensors_types.h"
#include "io/shard_index.h"
#include "io/tensor_parts.h"
#include "nybble/ops/creation.h"
#include "nybble/ops/shape.h"
#include "ops/parts.h"

namespace nybble {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kLengthBytes = sizeof(std::uint64_t);

// One tensor of the header. Its offsets count from the end of the header.
struct Entry {
  std::string name;
  const SafetensorsType* type;
  Shape shape;
  std::uint64_t begin;
  std::uint64_t end;
};

std::string_view header_text(const MappedFile& file) {
  const std::string_view bytes = file.bytes();
  reject_failed_download(file.path(), bytes);
  if (bytes.size() < kLengthBytes) reject_file(file.path(), "cut off before the header");
  std::uint64_t length = 0;
  std::memcpy(&length, bytes.data(), kLengthBytes);
  if (length > kMaxSafetensorsHeader) {
    reject_file(file.path(), "not a safetensors file: it claims a header of ", length,
                " bytes; the limit is ", kMaxSafetensorsHeader);
  }
  if (length > bytes.size() - kLengthBytes) {
    reject_file(file.path(), "cut off in the header: it takes ", length,
                " bytes, and the file has ", bytes.size());
  }
  return bytes.substr(kLengthBytes, length);
}

[[noreturn]] void reject_type(const fs::path& path, std::string_view name, std::string_view type) {
  std::vector<SafetensorsType> rows(std::begin(kSafetensorsTypes), std::end(kSafetensorsTypes));
  std::erase_if(rows, [](const SafetensorsType& row) { return !row.dtype; });
  reject_tensor(path, name, "has dtype ", printable(type), "; supported are ",
                join_names(rows, [](const SafetensorsType& row) { return row.name; }));
}

const SafetensorsType& read_type(const fs::path& path, std::string_view name, const Json& fields) {
  const auto field = fields.find("dtype");
  if (field == fields.end() || !field->is_string()) reject_tensor(path, name, "has no \"dtype\"");
  const auto& stored = field->get_ref<const std::string&>();
  for (const SafetensorsType& row : kSafetensorsTypes) {
    if (row.name == stored) return row;
  }
  reject_type(path, name, stored);
}

std::vector<std::uint64_t> read_sizes(const fs::path& path, std::string_view name,
                                      const Json& fields, const char* key) {
  const auto field = fields.find(key);
  auto sizes = field == fields.end() ? std::nullopt : sizes_in(*field);
  if (!sizes) {
    reject_tensor(path, name, "needs \"", key, "\" to be a list of non-negative integers");
  }
  return std::move(*sizes);
}

Entry read_entry(const fs::path& path, const std::string& name, const Json& fields) {
  const SafetensorsType& type = read_type(path, name, fields);
  const Shape shape = stored_shape(path, name, read_sizes(path, name, fields, "shape"));
  const std::vector<std::uint64_t> range = read_sizes(path, name, fields, "data_offsets");
  if (range.size() != 2 || range[0] > range[1]) {
    reject_tensor(path, name, "needs \"data_offsets\" to be [begin, end]");
  }
  const Index count = element_count(shape);
  const auto needed =
      static_cast<std::uint64_t>(count / 8 * type.bits + ceil_div(count % 8 * type.bits, 8));
  if (range[1] - range[0] != needed) {
    reject_tensor(path, name, "has ", range[1] - range[0], " bytes, but ", type.name, " ", shape,
                  " takes ", needed);
  }
  return {name, &type, shape, range[0], range[1]};
}

// The format wants every byte of data in exactly one tensor, which exposes most damage.
void check_coverage(const fs::path& path, std::vector<Entry>& entries, std::uint64_t data_size) {
  std::ranges::sort(entries, {}, [](const Entry& e) { return std::tie(e.begin, e.end); });
  std::uint64_t covered = 0;
  for (const Entry& entry : entries) {
    if (entry.begin != covered) {
      reject_tensor(path, entry.name, entry.begin < covered ? "overlaps another" : "follows a gap",
                    ": it begins at byte ", entry.begin, " of the data; expected ", covered);
    }
    if (entry.end > data_size) {
      reject_tensor(path, entry.name, "is cut off: it ends at byte ", entry.end,
                    " of the data, and the file has ", data_size);
    }
    covered = entry.end;
  }
  if (covered != data_size) reject_file(path, data_size - covered, " bytes follow the last tensor");
}

// The format allows only strings. Other values are kept as JSON text.
Metadata read_metadata(const Json& header) {
  Metadata metadata;
  const auto found = header.find(kMetadataName);
  if (found == header.end() || !found->is_object()) return metadata;
  for (const auto& [key, value] : found->get_ref<const Json::object_t&>()) {
    metadata.emplace(key, text_of(value));
  }
  return metadata;
}

Tensor unscaled_fp8(Format format, const Tensor& codes) {
  const Encoding encoding(format.spec());
  const Shape& shape = codes.shape();
  return assemble("load", encoding, shape, DType::kFloat32,
                  {.codes = reshape(codes, encoding.code_shape(shape, DType::kFloat32)),
                   .scales = ones(encoding.scale_shape(shape))});
}

Tensor read_tensor(const MappedFile& file, std::uint64_t data_start, const Entry& entry) {
  const SafetensorsType& type = *entry.type;
  if (!type.dtype) reject_type(file.path(), entry.name, type.name);
  const std::uint64_t offset = data_start + entry.begin;
  if (type.dtype == DType::kBool) {
    check_bools(file, entry.name, file.bytes().substr(offset, entry.end - entry.begin));
  }
  Tensor stored = stored_tensor(file, static_cast<Index>(offset), *type.dtype, entry.shape);
  if (type.format.empty()) return stored;
  return blame_tensor(file.path(), entry.name, [&] { return unscaled_fp8(type.format, stored); });
}

TensorInfo info_of(const Entry& entry) {
  const SafetensorsType& type = *entry.type;
  const auto bytes = static_cast<Index>(entry.end - entry.begin);
  if (!type.dtype) return {entry.name, entry.shape, {}, {}, std::string(type.name), bytes};
  if (type.format.empty()) return tensor_info(entry.name, entry.shape, *type.dtype, {}, bytes);
  return tensor_info(entry.name, entry.shape, DType::kFloat32, Format(type.format), bytes);
}

// What to do about a folder without weights, judged by what it does hold.
std::string advice_for(const fs::path& folder) {
  std::vector<fs::path> paths;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    paths.push_back(entry->path());
  }
  std::ranges::sort(paths);
  for (const fs::path& path : paths) {
    const std::string name = path.filename().string();
    if (name.starts_with('.')) continue;  // Such as the unfinished folder of a killed writer.
    if (file_type_of(path) == FileType::kSafetensors) {
      return message("download the index that lists ", name,
                     ", or if that file is the whole model, ", "rename it");
    }
    if (name.starts_with("pytorch_model")) return std::string(kConvertPickles);
    if (is_present(path / kWeightsFile) || is_present(path / kShardIndexFile)) {
      return message("did you mean ", path.string(), "?");
    }
  }
  return "name a model's own folder, or download its weights";
}

}  // namespace

OpenedFile open_safetensors(const MappedFile& file) {
  const fs::path& path = file.path();
  const std::string_view text = header_text(file);
  const std::size_t data_start = kLengthBytes + text.size();

  const Json header = parse_json_object(text, path);
  std::vector<Entry> entries;
  for (const auto& [name, fields] : header.get_ref<const Json::object_t&>()) {
    if (name != kMetadataName) entries.push_back(read_entry(path, name, fields));
  }
  check_coverage(path, entries, file.bytes().size() - data_start);

  OpenedFile arrays{.metadata = read_metadata(header)};
  for (const Entry& entry : entries) {
    const auto read = [=] { return read_tensor(file, data_start, entry); };
    arrays.tensors.emplace(entry.name, UnreadTensor{info_of(entry), read});
  }
  return join_parts(path, std::move(arrays));
}

OpenedFile open_safetensors_shards(const fs::path& index_path) {
  OpenedFile whole;
  for (const auto& [shard_name, tensor_names] : read_shard_index(index_path)) {
    const fs::path shard_path = index_path.parent_path() / shard_name;
    if (!is_present(shard_path)) {
      throw IoError(message(shard_path.string(), ": cannot open this shard, which ",
                            index_path.filename().string(), " lists: it is missing; download it"));
    }
    OpenedFile shard = open_safetensors(MappedFile(shard_path));
    for (const std::string& name : tensor_names) {
      if (!shard.tensors.contains(name)) {
        reject_tensor(shard_path, name, "is missing, though ", index_path.filename().string(),
                      " places it here");
      }
      whole.tensors.insert(shard.tensors.extract(name));
    }
    whole.metadata.merge(shard.metadata);
  }
  return whole;
}

OpenedFile open_safetensors_folder(const fs::path& folder) {
  if (is_present(folder / kShardIndexFile))
    return open_safetensors_shards(folder / kShardIndexFile);
  if (is_present(folder / kWeightsFile)) return open_safetensors(MappedFile(folder / kWeightsFile));
  if (!is_present(folder)) throw IoError(message(folder.string(), ": no such folder"));
  throw IoError(message(folder.string(), ": has neither ", kWeightsFile, " nor ", kShardIndexFile,
                        "; ", advice_for(folder)));
}

}  // namespace nybble
