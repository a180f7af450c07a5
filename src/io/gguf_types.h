#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "nybble/dtype.h"
#include "nybble/format.h"

namespace nybble {

/// How the values of a ggml tensor type are stored. A plain type has blocks of one value.
struct GgufType {
  DType dtype;
  std::optional<Format> format;
  std::int64_t block_size;
  std::int64_t block_bytes;
};

/// The type with that number, if it is a dtype or a format of the registry.
std::optional<GgufType> find_gguf_type(std::uint32_t id);

/// ggml's name for any type, supported or not, such as "Q4_K".
std::string gguf_type_name(std::uint32_t id);

/// The names of the types that `find_gguf_type` finds, separated by commas.
std::string supported_gguf_types();

}  // namespace nybble
