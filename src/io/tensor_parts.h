#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

#include "io/description.h"
#include "io/stored_tensor.h"
#include "io/unwritten_array.h"

// Keeps any tensor in a file that has only plain arrays and text: as its parts, and a description.
namespace nybble {

/// The entry of a safetensors or npz file that holds its metadata.
inline constexpr std::string_view kMetadataName = "__metadata__";

struct SplitTensors {
  std::vector<UnwrittenArray> arrays;
  Metadata metadata;  ///< The caller's, with the version and the descriptions.
  bool is_all_plain;  ///< Whether each tensor is one array, and needs no description.

  Index bytes() const;
};

/// `has_dtype` says which dtypes the file has. No part takes the name of a tensor.
/// @throws FormatError, naming `path`, for a tensor named kMetadataName.
SplitTensors split_into_parts(const std::filesystem::path& path, const TensorMap& tensors,
                              const Metadata& metadata, bool (*has_dtype)(DType));

/// The arrays, named `stem`.ROLE, of the tensor that `make` will give. Lists them in `description`.
std::vector<UnwrittenArray> arrays_of_parts(const std::string& stem, Description& description,
                                            const std::function<Tensor()>& make);

/// Replaces the parts among `arrays` with the tensors that they make.
/// @throws FormatError, naming `path` and the tensor, if parts and descriptions do not agree.
OpenedFile join_parts(const std::filesystem::path& path, OpenedFile arrays);

}  // namespace nybble
