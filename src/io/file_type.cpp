#include "io/file_type.h"

#include "core/ascii.h"
#include "io/file_error.h"

namespace nybble {
namespace {

// In the order of FileType.
constexpr std::string_view kNames[] = {"safetensors", "gguf", "npz", "npy"};

std::optional<FileType> find_file_type(std::string_view name) {
  const auto* found = std::ranges::find(kNames, to_lower(name));
  if (found == std::end(kNames)) return std::nullopt;
  return static_cast<FileType>(found - std::begin(kNames));
}

}  // namespace

std::string_view name(FileType type) { return kNames[static_cast<std::size_t>(type)]; }

FileType parse_file_type(std::string_view name) {
  if (const std::optional<FileType> type = find_file_type(trim(name))) return *type;
  throw FormatError(message("unknown type of file '", printable(name), "'; expected one of ",
                            join_names(kNames, std::identity{})));
}

std::optional<FileType> file_type_of(const std::filesystem::path& path) {
  const std::string name = path.filename().string();
  const std::size_t dot = name.rfind('.');
  return dot == std::string::npos ? std::nullopt : find_file_type(name.substr(dot + 1));
}

}  // namespace nybble
