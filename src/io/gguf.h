#pragma once

#include <filesystem>

#include "io/json_file.h"
#include "nybble/io.h"

namespace nybble {

/// A little-endian GGUF file of version 2 or 3.
class GgufFile {
 public:
  /// @throws IoError or FormatError naming the path.
  explicit GgufFile(const std::filesystem::path& path);

  /// An object keyed by GGUF key, such as "llama.block_count", in file order. Strings hold the
  /// file's bytes, which need not be UTF-8.
  const Json& metadata() const { return metadata_; }

  /// Read-only views of the file, which outlive this object. Shapes are row-major: the reverse of
  /// the order in which GGUF lists dimensions.
  const TensorMap& tensors() const { return tensors_; }

 private:
  Json metadata_;
  TensorMap tensors_;
};

/// Only the metadata, which can be read even where a tensor's type is not supported.
/// @throws IoError or FormatError naming the path.
Json read_gguf_metadata(const std::filesystem::path& path);

}  // namespace nybble
