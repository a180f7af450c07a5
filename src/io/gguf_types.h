#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "core/shapes.h"
#include "nybble/dtype.h"
#include "nybble/format.h"

namespace nybble {

/// Of tensor data, unless general.alignment says otherwise.
inline constexpr std::uint64_t kGgufAlignment = 32;

/// The types of metadata, by their numbers in a file.
enum class GgufValueType : std::uint32_t {
  kUInt8,
  kInt8,
  kUInt16,
  kInt16,
  kUInt32,
  kInt32,
  kFloat32,
  kBool,
  kString,
  kArray,
  kUInt64,
  kInt64,
  kFloat64,
};

/// One of ggml's tensor types. A plain type has blocks of one value.
struct GgufType {
  std::uint32_t id;
  std::string_view name;  ///< ggml's, such as "Q4_K".
  Index block_size;
  Index block_bytes;
  std::optional<DType> dtype{};  ///< Not set if nybble cannot decode the type.
  std::optional<Format> format{};

  /// Of a tensor whose rows are whole blocks.
  Index bytes(const Shape& shape) const { return element_count(shape) / block_size * block_bytes; }
};

std::optional<GgufType> find_gguf_type(std::uint32_t id);

/// The type that holds `format`, or without one `dtype`.
std::optional<GgufType> find_gguf_type(DType dtype, std::optional<Format> format);

/// The name of any type, known or not.
std::string gguf_type_name(std::uint32_t id);

/// The names of the types that nybble decodes, separated by commas.
std::string supported_gguf_types();

}  // namespace nybble
