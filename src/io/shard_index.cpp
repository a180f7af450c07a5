#include "io/shard_index.h"

#include <algorithm>

#include "io/file_error.h"
#include "io/file_limits.h"
#include "io/json_file.h"

namespace nybble {
namespace {

constexpr std::size_t kMaxShardNameBytes = 1024;

// Judged by the name alone, since the hub's cache is made of links that do leave the folder.
bool stays_inside_folder(const std::string& name) {
  const std::filesystem::path path(name);
  // Errors quote the path.
  const auto is_control = [](unsigned char c) { return c < ' ' || c == 0x7F; };
  return path.has_filename() && path.filename() != "." && path.is_relative() &&
         std::ranges::none_of(name, is_control) &&
         std::ranges::none_of(path, [](const auto& part) { return part == ".."; });
}

}  // namespace

ShardIndex read_shard_index(const std::filesystem::path& path) {
  const Json json = read_json_object(path);
  const auto weight_map = json.find("weight_map");
  if (weight_map == json.end() || !weight_map->is_object() || weight_map->empty()) {
    reject_file(path, "expected a \"weight_map\" from tensor names to file names");
  }
  ShardIndex index;
  for (const auto& [tensor_name, shard] : weight_map->get_ref<const Json::object_t&>()) {
    const std::string name = shard.is_string() ? shard.get<std::string>() : "";
    check_file_limit(path, "bytes in a shard's name", name.size(), kMaxShardNameBytes);
    if (!stays_inside_folder(name)) {
      reject_file(path, "places tensor '", printable(tensor_name), "' in ", printable(shard.dump()),
                  "; expected the name of a file inside the folder");
    }
    // Or each spelling of a name would have the same header read again.
    index[std::filesystem::path(name).lexically_normal().string()].push_back(tensor_name);
  }
  check_file_limit(path, "shards", index.size(), kMaxModelFiles);
  return index;
}

}  // namespace nybble
