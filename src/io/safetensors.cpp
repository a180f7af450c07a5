// A safetensors file is a 64-bit length, a JSON header of that length, and the tensors' bytes.

#include "io/safetensors.h"

#include <algorithm>
#include <cstring>
#include <system_error>
#include <tuple>
#include <vector>

#include "core/ascii.h"
#include "core/shapes.h"
#include "io/file_error.h"
#include "io/json_file.h"
#include "io/shard_index.h"

namespace nybble {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kLengthBytes = sizeof(std::uint64_t);
constexpr std::uint64_t kMaxHeaderBytes = 100'000'000;  // The format's own limit.

struct NamedDType {
  std::string_view name;
  DType dtype;
};

constexpr NamedDType kDTypes[] = {
    {"BOOL", DType::kBool},   {"U8", DType::kUInt8},      {"I8", DType::kInt8},
    {"I16", DType::kInt16},   {"I32", DType::kInt32},     {"I64", DType::kInt64},
    {"F16", DType::kFloat16}, {"BF16", DType::kBFloat16}, {"F32", DType::kFloat32},
    {"F64", DType::kFloat64}, {"C64", DType::kComplex64},
};

// One tensor of the header. Its offsets count from the end of the header.
struct Entry {
  std::string name;
  DType dtype;
  Shape shape;
  std::uint64_t begin;
  std::uint64_t end;
};

template <class... Parts>
[[noreturn]] void reject_tensor(const fs::path& path, std::string_view name,
                                const Parts&... cause) {
  reject_file(path, "tensor '", printable(name), "' ", cause...);
}

std::string_view header_text(const MappedFile& file) {
  const std::string_view bytes = file.bytes();
  reject_lfs_pointer(file.path(), bytes);
  if (bytes.size() < kLengthBytes) reject_file(file.path(), "cut off before the header");
  std::uint64_t length = 0;
  std::memcpy(&length, bytes.data(), kLengthBytes);
  if (length > kMaxHeaderBytes) {
    reject_file(file.path(), "not a safetensors file: it claims a header of ", length, " bytes");
  }
  if (length > bytes.size() - kLengthBytes) {
    reject_file(file.path(), "cut off in the header: it takes ", length,
                " bytes, and the file has ", bytes.size());
  }
  return bytes.substr(kLengthBytes, length);
}

DType read_dtype(const fs::path& path, std::string_view name, const Json& fields) {
  const auto field = fields.find("dtype");
  if (field == fields.end() || !field->is_string()) reject_tensor(path, name, "has no \"dtype\"");
  const auto& stored = field->get_ref<const std::string&>();
  for (const NamedDType& row : kDTypes) {
    if (row.name == stored) return row.dtype;
  }
  reject_tensor(path, name, "has dtype ", printable(stored), "; supported are ",
                join_names(kDTypes, [](const NamedDType& row) { return row.name; }));
}

std::vector<std::uint64_t> read_sizes(const fs::path& path, std::string_view name,
                                      const Json& fields, const char* key) {
  const auto field = fields.find(key);
  const auto is_size = [](const Json& value) { return value.is_number_unsigned(); };
  if (field == fields.end() || !field->is_array() ||
      !std::all_of(field->begin(), field->end(), is_size)) {
    reject_tensor(path, name, "needs \"", key, "\" to be a list of non-negative integers");
  }
  return field->get<std::vector<std::uint64_t>>();
}

Entry read_entry(const fs::path& path, const std::string& name, const Json& fields) {
  const DType dtype = read_dtype(path, name, fields);
  const std::optional<Shape> shape = checked_shape(read_sizes(path, name, fields, "shape"));
  if (!shape) reject_tensor(path, name, "has too many elements or axes");
  const std::vector<std::uint64_t> range = read_sizes(path, name, fields, "data_offsets");
  if (range.size() != 2 || range[0] > range[1]) {
    reject_tensor(path, name, "needs \"data_offsets\" to be [begin, end]");
  }
  const auto needed = static_cast<std::uint64_t>(element_count(*shape) * itemsize(dtype));
  if (range[1] - range[0] != needed) {
    reject_tensor(path, name, "has ", range[1] - range[0], " bytes, but ", dtype, " ", *shape,
                  " takes ", needed);
  }
  return {name, dtype, *shape, range[0], range[1]};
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

// Reading a bool that is neither 0 nor 1 is undefined in C++.
bool holds_only_bools(std::string_view bytes) {
  return std::ranges::all_of(bytes, [](char byte) { return byte == 0 || byte == 1; });
}

// Even a broken link counts, so that opening it reports the real problem.
bool is_present(const fs::path& path) {
  std::error_code absent;
  return fs::exists(fs::symlink_status(path, absent));
}

}  // namespace

UnreadTensors open_safetensors(const fs::path& path) {
  const MappedFile file(path);
  const std::string_view text = header_text(file);
  const std::size_t data_start = kLengthBytes + text.size();
  const std::string_view data = file.bytes().substr(data_start);

  const Json header = parse_json_object(text, path);
  std::vector<Entry> entries;
  for (const auto& [name, fields] : header.get_ref<const Json::object_t&>()) {
    if (name != "__metadata__") entries.push_back(read_entry(path, name, fields));
  }
  check_coverage(path, entries, data.size());

  UnreadTensors tensors;
  for (const Entry& entry : entries) {
    const std::string_view bytes = data.substr(entry.begin, entry.end - entry.begin);
    if (entry.dtype == DType::kBool && !holds_only_bools(bytes)) {
      reject_tensor(path, entry.name, "is BOOL, but holds a byte other than 0 and 1");
    }
    const auto offset = static_cast<std::int64_t>(data_start + entry.begin);
    const auto read = [=] { return stored_tensor(file, offset, entry.dtype, entry.shape); };
    tensors.emplace(entry.name, UnreadTensor{std::ssize(bytes), read});
  }
  return tensors;
}

UnreadTensors open_safetensors_shards(const fs::path& index_path) {
  UnreadTensors tensors;
  for (const auto& [shard_name, tensor_names] : read_shard_index(index_path)) {
    const fs::path shard_path = index_path.parent_path() / shard_name;
    UnreadTensors shard = open_safetensors(shard_path);
    for (const std::string& name : tensor_names) {
      if (!shard.contains(name)) {
        reject_tensor(shard_path, name, "is missing, though ", index_path.filename().string(),
                      " places it here");
      }
      tensors.insert(shard.extract(name));
    }
  }
  return tensors;
}

UnreadTensors open_safetensors_folder(const fs::path& folder) {
  if (is_present(folder / kShardIndexFile))
    return open_safetensors_shards(folder / kShardIndexFile);
  if (is_present(folder / kWeightsFile)) return open_safetensors(folder / kWeightsFile);
  if (!is_present(folder)) throw IoError(message(folder.string(), ": no such folder"));
  const char* advice =
      is_present(folder / "pytorch_model.bin") ? "; convert pytorch_model.bin to safetensors" : "";
  throw IoError(
      message(folder.string(), ": has neither ", kWeightsFile, " nor ", kShardIndexFile, advice));
}

}  // namespace nybble
