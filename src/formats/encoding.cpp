#include "formats/encoding.h"

#include <algorithm>
#include <cmath>

#include "core/message.h"
#include "core/shapes.h"
#include "formats/elements.h"
#include "formats/gguf/codec.h"
#include "formats/palette.h"
#include "formats/scales.h"
#include "nybble/error.h"

namespace nybble {
namespace {

// Keeps sums of sizes and blocks from overflowing.
constexpr Index kLargestBlock = Index{1} << 30;

void check_options(std::string_view op, const Encoding& encoding) {
  const FormatSpec& format = *encoding.format;
  const EncodeRule& rule = encoding.rule;
  const std::pair<bool, std::string_view> choices[] = {
      {encoding.element != format.element, "element"},
      {encoding.block != format.block, "block"},
      {rule.pow2 != format.rule.pow2, "pow2"},
      {rule.eps != 0, "eps"},
      {rule.scale_rule != format.rule.scale_rule, "rule"},
      {rule.hadamard, "hadamard"},
      {rule.stochastic, "stochastic"},
      {rule.refine, "refine"},
  };
  for (const auto& [is_chosen, option] : choices) {
    if (is_chosen) require_option(op, format, option);
  }
  if (format.family == Family::kFp8 && !is_fp8(encoding.element)) {
    throw FormatError(
        message(op, ": got element ", encoding.element, "; ", format.name, " takes e4m3 or e5m2"));
  }
  if (!std::isfinite(rule.eps) || rule.eps < 0) {
    throw FormatError(message(op, ": got eps ", rule.eps, "; expected a finite value from 0"));
  }
  if (rule.refine && encoding.block.rows != 1) {
    throw FormatError(message(op, ": got block ", encoding.block, "; refine needs one row high"));
  }
}

void check_block(std::string_view op, const Encoding& encoding) {
  const auto [rows, columns] = encoding.block;
  const std::string_view name = encoding.format->name;
  if (std::min(rows, columns) < 0 || std::max(rows, columns) > kLargestBlock ||
      (rows == 0 && columns != 0)) {
    throw FormatError(message(op, ": got block ", encoding.block, "; expected sizes from 1 to ",
                              kLargestBlock, ", 0 columns for whole rows, or 0x0 for the tensor"));
  }
  const bool is_palette = encoding.family() == Family::kPalette;
  if (is_palette && (rows != 1 || columns == 0)) {
    throw FormatError(message(op, ": got block ", encoding.block, "; ", name,
                              " ignores rows, and takes a positive number of values"));
  }
  if (columns % encoding.code_group() != 0) {
    throw FormatError(message(op, ": got a block of ", columns, " values; ", name,
                              " needs a multiple of ", encoding.code_group()));
  }
}

void check_parts(std::string_view op, const Encoding& encoding) {
  const std::string_view name = encoding.format->name;
  if (encoding.has_zero_points && encoding.family() != Family::kInteger) {
    throw FormatError(message(op, ": ", name, " has no zero points; the integer formats do"));
  }
  if (encoding.tensor_scale == TensorScale::kAmax && encoding.family() != Family::kNvfp4) {
    throw FormatError(message(op, ": ", name, " has no amax; nvfp4 does"));
  }
  if (encoding.tensor_scale != TensorScale::kNone && !encoding.has_elements()) {
    throw FormatError(message(op, ": ", name, " has no tensor scale; pass none"));
  }
}

}  // namespace

Encoding::Encoding(const FormatSpec& spec)
    : format(&spec),
      element(spec.element),
      block(spec.block),
      rule(spec.rule),
      tensor_scale(spec.family == Family::kNvfp4 ? TensorScale::kAmax : TensorScale::kNone) {}

bool Encoding::ignores_rows() const {
  return family() == Family::kPalette || (has_one_scale() && code_group() == 1);
}

Index Encoding::code_group() const {
  if (family() == Family::kGguf) return format->codec->values;
  if (family() == Family::kPalette) return palette(DType::kFloat32).group();
  const int bits = traits_of(element).bits;
  return bits == 6 ? 4 : 8 / bits;
}

Index Encoding::row_bytes(Index columns) const {
  if (family() == Family::kGguf) return columns / format->codec->values * format->codec->bytes;
  const int bits = traits_of(element).bits;
  return bits == 6 ? ceil_div(columns, 4) * 3 : ceil_div(columns * bits, 8);
}

Shape Encoding::code_shape(const Shape& shape, DType dtype) const {
  if (family() == Family::kPalette) return {code_bytes(shape, dtype)};
  Shape bytes = shape;
  if (!bytes.empty()) bytes.back() = row_bytes(shape.back());
  return bytes;
}

Index Encoding::code_bytes(const Shape& shape, DType dtype) const {
  if (family() == Family::kPalette) return palette(dtype).bytes(element_count(shape));
  return row_count(shape) * row_bytes(row_length(shape));
}

PaletteLayout Encoding::palette(DType dtype) const {
  return {format->index_bits, block.columns, dtype};
}

DType Encoding::scale_dtype() const {
  return family() == Family::kMx || family() == Family::kNvfp4 ? DType::kUInt8 : DType::kFloat32;
}

Shape Encoding::scale_shape(const Shape& shape) const {
  if (has_one_scale()) return {1};
  if (block.rows > 1 && family() != Family::kNvfp4) {
    return {ceil_div(row_count(shape), block.rows), scale_columns(shape.back())};
  }
  Shape scales(shape.begin(), shape.end() - 1);
  if (block.columns != 0) scales.push_back(scale_columns(shape.back()));
  return scales;
}

Shape Encoding::columnwise_shape(const Shape& shape) const {
  if (!has_one_scale()) {
    return {row_length(shape), round_up(row_count(shape), rule.hadamard ? kHadamardSize : 1)};
  }
  Shape moved = shape;
  if (!moved.empty()) std::ranges::rotate(moved, moved.end() - 1);
  return moved;
}

Encoding Encoding::columnwise() const {
  Encoding copy = *this;
  copy.rule.hadamard = false;  // It belongs to the pair: the copy holds the transformed values.
  return copy;
}

void Encoding::check(std::string_view op, const Shape& shape) const {
  check_shape(op, shape);
  check_options(op, *this);
  check_block(op, *this);
  check_parts(op, *this);
  if (shape.empty() && !ignores_rows()) {
    throw ShapeError(message(op, ": got a scalar; ", format->name, " needs at least one axis"));
  }
  if (family() == Family::kGguf && shape.back() % block.columns != 0) {
    throw ShapeError(message(op, ": got shape ", shape, "; ", format->name,
                             " needs rows that are a multiple of ", block.columns,
                             ", while formats other than GGUF's take any length"));
  }
  // A palette for each value is the most that a value can cost.
  constexpr Index kMostPaletteValues = INT64_MAX / 4096;
  if (family() == Family::kPalette && element_count(shape) > kMostPaletteValues) {
    throw ShapeError(message(op, ": got shape ", shape, "; ", format->name, " holds at most ",
                             kMostPaletteValues, " values"));
  }
}

}  // namespace nybble
