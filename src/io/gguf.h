#pragma once

#include <filesystem>

#include "io/gguf_tensors.h"
#include "io/json_file.h"
#include "io/stored_tensor.h"

namespace nybble {

/// A little-endian GGUF file of version 2 or 3.
class GgufFile {
 public:
  /// If `file` is any part of a split model, and not borrowed bytes, this is the whole model.
  /// @throws IoError or FormatError naming the path.
  explicit GgufFile(const MappedFile& file, ExpertScales expert_scales = ExpertScales::kRefused);
  explicit GgufFile(const std::filesystem::path& path,
                    ExpertScales expert_scales = ExpertScales::kRefused)
      : GgufFile(MappedFile(path), expert_scales) {}

  /// An object keyed by GGUF key, such as "llama.block_count", in file order. Strings hold the
  /// file's bytes, which need not be UTF-8.
  const Json& metadata() const { return metadata_; }
  /// The same as `inspect` gives it.
  Metadata text_metadata() const;

  /// They outlive this object. Shapes are row-major: the reverse of the order in which GGUF lists
  /// dimensions.
  const UnreadTensors& tensors() const { return tensors_; }

 private:
  Json metadata_;
  UnreadTensors tensors_;
};

/// Only the metadata, which can be read even where a tensor's type is not supported. Of a split
/// model it is the first part's.
/// @throws IoError or FormatError naming the path.
Json read_gguf_metadata(const std::filesystem::path& path);

}  // namespace nybble
