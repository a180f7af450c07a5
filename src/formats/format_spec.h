#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "core/integers.h"
#include "nybble/format.h"
#include "nybble/shape.h"

namespace nybble {

struct EncodeRule {
  bool refine = false;
};

/// One row of a quantized tensor, as stored.
template <class Byte>
struct RowBytes {
  Byte* codes;
  Byte* scales;  ///< Null where the format keeps its scales among the codes.
};
using EncodedRow = RowBytes<const std::byte>;

/// Turns rows of values into bytes and back. No alignment is assumed of the codes.
struct Codec {
  /// @throws FormatError for a value that the format cannot hold.
  void (*encode)(std::span<const float> values, const EncodeRule& rule, RowBytes<std::byte> row);
  /// Decodes the values from `first`, which starts a block, into `values`.
  void (*decode)(EncodedRow row, Index first, std::span<float> values);
};

/// A row of the format registry.
struct FormatSpec {
  std::string_view name;
  std::string_view description;
  Index block_size;   ///< Values that share a scale; 0 for the whole row.
  Index block_bytes;  ///< Of a block's codes; of one value's, where the row shares a scale.
  /// The type number in a GGUF file. Such blocks hold their own scales and must divide the row.
  std::optional<std::uint32_t> gguf_type;
  Codec codec;

  /// Whether each row has one float32 scale, stored apart from the codes.
  bool has_row_scales() const { return block_size == 0; }

  /// Bytes of the codes of the first `values` values of a row.
  Index code_bytes(Index values) const {
    return (has_row_scales() ? values : ceil_div(values, block_size)) * block_bytes;
  }
};

}  // namespace nybble
