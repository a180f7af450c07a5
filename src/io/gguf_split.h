#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

// Finding the files of a GGUF model by their names.
namespace nybble {

/// Every part of the model that `file` is a part of, as NAME-00001-of-00003.gguf has three; or
/// else `file` alone.
std::vector<std::string> gguf_parts(const std::string& file);

/// The first of those, without the work of listing them.
std::string first_gguf_part(const std::string& file);

/// A file of the GGUF model in `folder`, split or not. Nothing if there is none, or if the folder
/// has safetensors weights.
/// @throws FormatError, naming them, if there are several.
std::optional<std::filesystem::path> find_gguf_model(const std::filesystem::path& folder);

}  // namespace nybble
