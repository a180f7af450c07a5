#pragma once

#include <cstdint>
#include <string_view>

#include "formats/format_spec.h"
#include "nybble/dtype.h"
#include "nybble/shape.h"

namespace nybble {

struct PaletteLayout;

/// What a tensor scale T does to a block's scale s. It is kept as its origin stores it, because
/// each form rounds differently.
enum class TensorScale : std::uint8_t {
  kNone,
  kMultiplies,  ///< s * T
  kDivides,     ///< s / T
  kAmax,        ///< s * T * (1 / 2688)
};

/// How one tensor is stored: a format, and the choices that it leaves open.
///
/// Elements lie row after row, each row starting a byte, as a stream of bits from the lowest. Rows
/// of 6-bit elements are padded to four codes. value = (element - zero point) * scale.
struct Encoding {
  /// With the format's defaults.
  explicit Encoding(const FormatSpec& spec);

  const FormatSpec* format;
  Element element;  ///< Only if `has_elements`.
  BlockShape block;
  EncodeRule rule;
  TensorScale tensor_scale;
  bool has_zero_points = false;

  Family family() const { return format->family; }
  /// Whether elements and scales are stored apart.
  bool has_elements() const { return family() <= Family::kInteger; }
  bool has_one_scale() const { return block.rows == 0; }
  /// Whether quantizing starts from the largest magnitude of the whole tensor.
  bool needs_peak() const { return has_one_scale() || family() == Family::kNvfp4; }
  /// Whether rows mean nothing to it, so that any shape of the same size has the same bytes.
  bool ignores_rows() const;

  /// The fewest values whose codes fill whole bytes of their own.
  Index code_group() const;
  /// Bytes of the codes of a row's first `columns` values. Not for palettes.
  Index row_bytes(Index columns) const;
  /// The shape of the stored codes, as bytes: a vector for palettes, and rows otherwise.
  Shape code_shape(const Shape& shape, DType dtype) const;
  Index code_bytes(const Shape& shape, DType dtype) const;
  PaletteLayout palette(DType dtype) const;

  /// These describe the scales, if `has_elements`.
  DType scale_dtype() const;
  Shape scale_shape(const Shape& shape) const;
  /// Scales across a row of `columns` values.
  Index scale_columns(Index columns) const {
    return block.columns == 0 ? 1 : ceil_div(columns, block.columns);
  }
  /// Which row of scales a row of values has.
  Index scale_row(Index row) const {
    if (block.rows == 1 || family() == Family::kNvfp4) return row;
    return has_one_scale() ? 0 : row / block.rows;
  }

  /// The shape of the second copy of a tensor of `shape`, and how that is stored.
  Shape columnwise_shape(const Shape& shape) const;
  Encoding columnwise() const;

  /// @throws FormatError, naming `op`, for choices that the format does not have; ShapeError if
  /// they cannot hold `shape`.
  void check(std::string_view op, const Shape& shape) const;

  friend bool operator==(const Encoding&, const Encoding&) = default;
};

/// @throws FormatError, naming `op` and the options that `format` does take, unless it takes this.
void require_option(std::string_view op, const FormatSpec& format, std::string_view option);

}  // namespace nybble
