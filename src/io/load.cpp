#include <system_error>

#include "core/ascii.h"
#include "io/file.h"
#include "io/file_error.h"
#include "io/file_type.h"
#include "io/gguf.h"
#include "io/gguf_split.h"
#include "io/npy_header.h"
#include "io/numpy.h"
#include "io/safetensors.h"
#include "nybble/io.h"

namespace nybble {
namespace {

namespace fs = std::filesystem;

OpenedFile open_as(FileType type, const MappedFile& file, const std::string& array_name) {
  if (type == FileType::kSafetensors) return open_safetensors(file);
  if (type == FileType::kNpz) return open_npz(file);
  if (type == FileType::kNpy) return open_npy(file, array_name);
  const GgufFile gguf(file);
  return {gguf.tensors(), gguf.text_metadata()};
}

OpenedFile open_path(const fs::path& path) {
  std::error_code reported_below;
  if (fs::is_directory(path, reported_below)) {
    const std::optional<fs::path> gguf = find_gguf_model(path);
    return gguf ? open_as(FileType::kGguf, MappedFile(*gguf), {}) : open_safetensors_folder(path);
  }
  if (to_lower(path.filename().string()).ends_with(".safetensors.index.json"))
    return open_safetensors_shards(path);
  if (const auto type = file_type_of(path))
    return open_as(*type, MappedFile(path), path.stem().string());

  const File readable(path, File::Mode::kRead);  // A wrong path matters more than a wrong ending.
  reject_file(
      path,
      "unknown kind of file; expected .safetensors, .safetensors.index.json, .gguf, .npz or .npy");
}

FileType type_of_contents(std::string_view bytes) {
  if (bytes.starts_with("GGUF")) return FileType::kGguf;
  if (bytes.starts_with(kNpyMagic)) return FileType::kNpy;
  // The length of a safetensors header may start with the same letters. It is followed by a brace.
  const bool has_brace = bytes.size() > 8 && bytes[8] == '{';
  return bytes.starts_with("PK") && !has_brace ? FileType::kNpz : FileType::kSafetensors;
}

}  // namespace

TensorMap load(const fs::path& path) { return read_all(open_path(path).tensors); }

TensorMap load_bytes(std::span<const std::byte> bytes) {
  const MappedFile file("load_bytes", {reinterpret_cast<const char*>(bytes.data()), bytes.size()});
  return read_all(open_as(type_of_contents(file.bytes()), file, "array").tensors);
}

FileInfo inspect(const fs::path& path) {
  OpenedFile file = open_path(path);
  FileInfo info{.metadata = std::move(file.metadata)};
  for (const auto& [name, tensor] : file.tensors) info.tensors.push_back(tensor.info);
  return info;
}

Metadata load_metadata(const fs::path& path) { return open_path(path).metadata; }

}  // namespace nybble
