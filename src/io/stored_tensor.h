#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "io/mapped_file.h"
#include "nybble/io.h"

namespace nybble {

/// The shape with these sizes, or nothing if no tensor can have it.
std::optional<Shape> checked_shape(std::span<const std::uint64_t> sizes);

/// The same, for the tensor `name` of the file at `path`.
/// @throws FormatError naming both, and the limit.
Shape stored_shape(const std::filesystem::path& path, std::string_view name,
                   std::span<const std::uint64_t> sizes);

/// The row-major tensor whose bytes the caller has found to lie in `file`, from `offset` on. It is
/// a read-only view that keeps the mapping alive, or a copy if the bytes are misaligned. The
/// process stops holding those pages of the file when the view is gone, or the copy made.
/// Borrowed bytes give a writable copy.
Tensor stored_tensor(const MappedFile& file, std::int64_t offset, DType dtype, const Shape& shape);

/// The tensor in `memory`, which was worked out from `file`. It is writable where `stored_tensor`
/// would be.
Tensor converted_tensor(const MappedFile& file, const std::shared_ptr<void>& memory, DType dtype,
                        const Shape& shape);

/// @throws FormatError unless each byte is 0 or 1. Reading any other bool is undefined in C++.
void check_bools(const MappedFile& file, std::string_view name, std::string_view bytes);

/// A tensor of a file, not yet read. Reading may copy, so a model reads one at a time.
struct UnreadTensor {
  TensorInfo info;
  /// @throws FormatError if the data is corrupt, or of a type that cannot be decoded.
  std::function<Tensor()> read;
};

using UnreadTensors = std::map<std::string, UnreadTensor, std::less<>>;

/// A file whose headers have been checked.
struct OpenedFile {
  UnreadTensors tensors;
  Metadata metadata;
};

/// Describes a tensor that can be decoded.
TensorInfo tensor_info(std::string name, const Shape& shape, DType dtype,
                       std::optional<Format> format, std::int64_t bytes);

TensorMap read_all(const UnreadTensors& tensors);

}  // namespace nybble
