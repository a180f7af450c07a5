#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "nybble/progress.h"
#include "nybble/tensor.h"

// docs/files.md says what each type of file holds, and how.
namespace nybble {

/// Tensors by name.
using TensorMap = std::map<std::string, Tensor, std::less<>>;

/// Text by key. Keys that begin with "nybble." are the library's: they cannot be saved, and are not
/// read back.
using Metadata = std::map<std::string, std::string, std::less<>>;

enum class FileType : std::uint8_t { kSafetensors, kGguf, kNpz, kNpy };

/// The file name extension without its dot, such as "gguf".
std::string_view name(FileType type);
/// @throws FormatError unless `name` is one of those, in any letter case.
FileType parse_file_type(std::string_view name);

struct SaveOptions {
  Metadata metadata{};
  /// Counts bytes of tensor data.
  ProgressCallback progress{};
};

/// Writes the type of file that `path` ends in. .safetensors and .npz hold any tensor. .gguf holds
/// ggml's types, and .npy one array of a NumPy dtype, without its name or metadata.
///
/// The file appears whole or not at all, and may replace one whose tensors are in use.
///
/// @throws FormatError for a name, key or tensor that the file cannot hold; IoError; Cancelled.
void save(const std::filesystem::path& path, const TensorMap& tensors,
          const SaveOptions& options = {});

/// The tensors of a file that `save` can write, a sharded checkpoint's .safetensors.index.json, or
/// a Hugging Face model folder, under the names that the file gives them. The array of a .npy file
/// is named by the file's stem. Quantized tensors stay quantized.
///
/// The tensors are read-only, and those of safetensors and GGUF are views of the mapped file. While
/// one is alive the file may be deleted or replaced by a rename, but must not be rewritten in
/// place.
///
/// @throws IoError if a file cannot be read; FormatError if it is cut off or corrupt.
TensorMap load(const std::filesystem::path& path);

/// The contents of the file that `save` would write.
std::vector<std::byte> save_bytes(const TensorMap& tensors, const SaveOptions& options = {},
                                  FileType type = FileType::kSafetensors);

/// Writable copies of the tensors in a file's contents, of any FileType. The array of a .npy file
/// is named "array".
///
/// @throws FormatError if `bytes` are cut off or corrupt.
TensorMap load_bytes(std::span<const std::byte> bytes);

/// What a file says about one tensor.
struct TensorInfo {
  std::string name;
  Shape shape;
  /// As `load` gives them. Neither is set if nybble cannot decode the tensor.
  std::optional<DType> dtype;
  std::optional<Format> format;
  /// The name of the format, or else of the dtype, or else the file's own, such as "IQ2_XS".
  std::string type;
  /// What all of its parts take in the file, before any compression.
  std::int64_t bytes = 0;
};

struct FileInfo {
  std::vector<TensorInfo> tensors;  ///< In order of name.
  Metadata metadata;                ///< GGUF values other than strings are given as JSON text.
};

/// Lists what `load` would find at `path`, without reading the tensors' data. Types that nybble
/// cannot decode are listed too.
///
/// @throws IoError or FormatError, as `load` does.
FileInfo inspect(const std::filesystem::path& path);

/// The `metadata` of `inspect`.
Metadata load_metadata(const std::filesystem::path& path);

}  // namespace nybble
