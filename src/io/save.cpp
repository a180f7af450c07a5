#include <algorithm>
#include <utility>

#include "io/atomic_file.h"
#include "io/description.h"
#include "io/file_error.h"
#include "io/file_type.h"
#include "io/gguf_writer.h"
#include "io/json_file.h"
#include "io/numpy_writer.h"
#include "io/safetensors_writer.h"
#include "nybble/io.h"

namespace nybble {
namespace {

namespace fs = std::filesystem;

class MemoryOutput final : public Output {
 public:
  using Output::Output;

  std::vector<std::byte> take_bytes() { return std::move(bytes_); }

 private:
  void write_at(Index position, std::string_view bytes) override {
    bytes_.resize(std::max(bytes_.size(), position + bytes.size()));
    std::ranges::copy(std::as_bytes(std::span(bytes)), bytes_.begin() + position);
  }

  std::vector<std::byte> bytes_;
};

void check_arguments(const fs::path& path, const TensorMap& tensors, const Metadata& metadata) {
  for (const auto& [name, tensor] : tensors) {
    if (!fits_json(name)) reject_tensor(path, name, "has a name that is not UTF-8");
    if (!tensor.defined())
      throw ValueError(message(path.string(), ": tensor '", printable(name), "' is undefined"));
  }
  for (const auto& [key, value] : metadata) {
    if (!fits_json(key) || !fits_json(value))
      reject_file(path, "metadata '", printable(key), "' is not UTF-8");
    if (is_own_key(key)) {
      reject_file(path, "metadata key '", printable(key),
                  "' begins with 'nybble.', which the library keeps for itself; rename it");
    }
  }
}

void write_as(FileType type, Output& out, const TensorMap& tensors, const SaveOptions& options) {
  check_arguments(out.path(), tensors, options.metadata);
  switch (type) {
    case FileType::kSafetensors:
      write_safetensors(out, tensors, options);
      break;
    case FileType::kGguf:
      write_gguf(out, tensors, {options.metadata.begin(), options.metadata.end()},
                 options.progress);
      break;
    case FileType::kNpz:
      write_npz(out, tensors, options);
      break;
    case FileType::kNpy:
      write_npy(out, tensors, options);
      break;
  }
}

}  // namespace

void save(const fs::path& path, const TensorMap& tensors, const SaveOptions& options) {
  AtomicFile file(path);  // First, since a wrong path matters more than a wrong ending.
  const std::optional<FileType> type = file_type_of(path);
  if (!type) reject_file(path, "unknown kind of file; expected .safetensors, .gguf, .npz or .npy");
  write_as(*type, file, tensors, options);
  file.commit();
}

std::vector<std::byte> save_bytes(const TensorMap& tensors, const SaveOptions& options,
                                  FileType type) {
  MemoryOutput out("save_bytes");
  write_as(type, out, tensors, options);
  return out.take_bytes();
}

}  // namespace nybble
