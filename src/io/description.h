#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "formats/encoding.h"
#include "nybble/io.h"

// The metadata that says what a file's own types cannot. docs/files.md defines it. Files last for
// ever: a change that an older reader would misread needs a new version.
namespace nybble {

struct Description {
  Shape shape;
  DType dtype;
  std::optional<Encoding> encoding{};
  /// For each role, such as "scales", the name of the array that has it.
  std::map<std::string, std::string, std::less<>> parts{};
  std::shared_ptr<const Description> columnwise{};
  /// In GGUF, whose own tensor scale is a rounded factor: the value as the tensor stores it.
  std::optional<float> tensor_scale_value{};

  std::optional<Format> format() const {
    return encoding ? std::optional(Format(*encoding->format)) : std::nullopt;
  }
};

using Descriptions = std::map<std::string, Description, std::less<>>;

/// The shape, dtype and encoding of `tensor`.
Description describe(const Tensor& tensor);

/// Whether a metadata key is the library's.
inline bool is_own_key(std::string_view key) { return key.starts_with("nybble."); }

/// Adds the version and the descriptions to `metadata`.
void put_descriptions(const Descriptions& descriptions, Metadata& metadata);

/// @throws FormatError, naming `path`, if the descriptions in `metadata` are too many to read back.
void check_description_size(const std::filesystem::path& path, const Metadata& metadata);

/// Reads the descriptions, and removes the library's keys from `metadata`.
/// @throws FormatError, naming `path`, for an unknown version or an invalid description.
Descriptions take_descriptions(const std::filesystem::path& path, Metadata& metadata);

}  // namespace nybble
