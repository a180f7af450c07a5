#include "lm/layouts/stored_weight.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "core/shapes.h"
#include "io/file_error.h"
#include "nybble/ops/logic.h"
#include "nybble/ops/shape.h"
#include "nybble/quantize.h"
#include "tensor/tensor_impl.h"

namespace nybble::layouts {
namespace {

constexpr Index kWordBits = 32;

bool holds(const TensorInfo& info, DType dtype) { return !info.format && info.dtype == dtype; }

bool holds_e4m3(const TensorInfo& info) {
  return is_bare_fp8(info) && info.format == Format("fp8_e4m3");
}

bool holds_codes(const TensorInfo& info, const Scheme& scheme) {
  if (scheme.is_in_words()) return holds(info, DType::kInt32);
  if (scheme.element == Element::kE4M3) return holds_e4m3(info);
  return holds(info, scheme.element == Element::kInt8 ? DType::kInt8 : DType::kUInt8);
}

bool holds_scales(const TensorInfo& info, ScaleType type) {
  if (type == ScaleType::kE4M3) return holds_e4m3(info);
  if (type == ScaleType::kE8M0) return holds(info, DType::kUInt8);
  return !info.format && info.dtype && is_floating(*info.dtype);
}

// A scalar may be [] or [1], and a column [N] or [N, 1].
bool same_but_for_ones(const Shape& a, const Shape& b) {
  const auto squeezed = [](const Shape& shape) {
    std::vector<Index> sizes(shape.begin(), shape.end());
    std::erase(sizes, 1);
    return sizes;
  };
  return squeezed(a) == squeezed(b);
}

Shape scale_grid(BlockShape block, const Shape& shape) {
  return {block.rows == 0 ? 1 : ceil_div(shape[0], block.rows),
          block.columns == 0 ? 1 : ceil_div(shape[1], block.columns)};
}

Index words_for(Index count, const Scheme& scheme) {
  return ceil_div(count, kWordBits / scheme.bits());
}

bool has_zero_points_in_words(const Scheme& scheme) {
  return scheme.is_in_words() && scheme.block.rows == 1;
}

// Padding hides the length of a row of words, so the shape is stored too.
std::optional<Shape> stated_shape(const Scheme& scheme, const StoredWeight& weight) {
  const UnreadTensor* stated = weight.find(kShape);
  if (stated == nullptr || stated->info.shape != Shape{2}) return std::nullopt;
  if (!holds(stated->info, DType::kInt64) && !holds(stated->info, DType::kInt32)) {
    return std::nullopt;
  }
  const std::vector<Index> sizes = stated->read().to_vector<Index>();
  const Shape& words = weight.find(scheme.codes)->info.shape;
  if (sizes[1] < 1 || sizes[1] > words[1] * kWordBits) return std::nullopt;
  if (words != Shape{sizes[0], words_for(sizes[1], scheme)}) return std::nullopt;
  return Shape{sizes[0], sizes[1]};
}

bool zero_points_fit(const Scheme& scheme, const StoredWeight& weight, const Shape& grid) {
  const UnreadTensor* points = weight.find(kZeroPoint);
  if (!scheme.has_zero_points) {
    // Early versions of compressed-tensors stored zeros.
    return points == nullptr || std::ranges::all_of(points->read().to_vector<float>(),
                                                    [](float point) { return point == 0; });
  }
  if (points == nullptr) return false;
  if (holds(points->info, DType::kInt8)) return same_but_for_ones(points->info.shape, grid);
  return has_zero_points_in_words(scheme) && holds(points->info, DType::kInt32) &&
         points->info.shape == Shape{words_for(grid[0], scheme), grid[1]};
}

Format format_of(const Scheme& scheme) {
  const BlockShape block = scheme.block;
  if (scheme.element == Element::kE2M1) return block == kMxBlock ? "mxfp4" : "nvfp4";
  if (scheme.element == Element::kInt4) return "int4";
  if (scheme.element == Element::kInt8) {
    for (const Format grouped : {"int8_g64", "int8_g128", "int8_g256"}) {
      if (grouped.block() == block) return grouped;
    }
    return "int8";
  }
  if (scheme.scale_type == ScaleType::kE8M0 && block == kMxBlock) return "mxfp8";
  if (block == kPerTensor) return "fp8_e4m3";
  return block.rows == 1 ? "fp8_block" : "fp8_block2d";
}

// A view of the bytes of a matrix.
Tensor bytes_of(const Tensor& stored) {
  if (stored.format()) return stored.codes();
  Array bytes = array_of(stored);
  bytes.shape.back() *= itemsize(bytes.dtype);
  bytes.strides = row_major_strides(bytes.shape);
  bytes.dtype = DType::kUInt8;
  return wrap(std::move(bytes));
}

Tensor read_codes(const Scheme& scheme, const Shape& shape, const StoredWeight& weight) {
  Tensor bytes = bytes_of(weight.read(scheme.codes));
  if (!scheme.is_in_words()) return bytes;
  Tensor rows = slice(bytes, 1, 0, ceil_div(shape[1] * scheme.bits(), 8));
  // nybble's int4 codes are raised too, but its int8 codes are signed.
  return scheme.element == Element::kInt4 ? rows : bitwise_xor(rows, 0x80);
}

// Like every part but the codes, it is a copy: a loaded model must not depend on its file.
Tensor read_floats(const StoredWeight& weight, std::string_view part, const Shape& shape) {
  const std::vector<float> values = weight.read(part).to_vector<float>();
  const auto is_usable = [&](float x) { return std::isfinite(x) && (x != 0 || part != kDivisor); };
  if (const auto bad = std::ranges::find_if_not(values, is_usable); bad != values.end()) {
    reject_tensor(weight.folder, weight.name, "is damaged: its ", part, " holds ", *bad);
  }
  return tensor(values, shape);
}

Tensor read_scales(const Scheme& scheme, const StoredWeight& weight, const Shape& grid) {
  if (scheme.scale_type == ScaleType::kFloat) return read_floats(weight, scheme.scales, grid);
  const Tensor stored = weight.read(scheme.scales);
  const Tensor bytes = reshape(stored.format() ? stored.codes() : stored, grid);
  const bool stay_bytes = scheme.scale_type == ScaleType::kE4M3 || scheme.block == kMxBlock;
  return stay_bytes ? bytes.copy() : decode_elements(bytes, Element::kE8M0);
}

Tensor read_zero_points(const Scheme& scheme, const StoredWeight& weight, const Shape& grid) {
  if (holds(weight.find(kZeroPoint)->info, DType::kInt8)) {
    return read_floats(weight, kZeroPoint, grid);
  }
  // Each word runs down a column.
  const std::vector<std::int32_t> words = weight.read(kZeroPoint).to_vector<std::int32_t>();
  const Index bits = scheme.bits();
  const Index per_word = kWordBits / bits;
  const Index range = Index{1} << bits;
  std::vector<float> points;
  points.reserve(element_count(grid));
  for (Index row = 0; row < grid[0]; ++row) {
    for (Index column = 0; column < grid[1]; ++column) {
      const Index word = words[row / per_word * grid[1] + column];
      const Index point = ((word >> (row % per_word * bits)) & (range - 1)) - range / 2;
      points.push_back(static_cast<float>(point));
    }
  }
  return tensor(points, grid);
}

Tensor read_weight(const Scheme& scheme, const Shape& shape, const StoredWeight& weight) {
  const Shape grid = scale_grid(scheme.block, shape);
  FromCodesOptions options{.scales = read_scales(scheme, weight, grid), .block = scheme.block};
  if (scheme.tensor_scale == kMultiplier) {
    options.tensor_scale = read_floats(weight, kMultiplier, {1});
  }
  if (scheme.tensor_scale == kDivisor) options.tensor_divisor = read_floats(weight, kDivisor, {1});
  if (scheme.has_zero_points) options.zero_points = read_zero_points(scheme, weight, grid);
  const Tensor codes = read_codes(scheme, shape, weight);
  return blame_tensor(weight.folder, weight.name,
                      [&] { return from_codes(format_of(scheme), shape, codes, options); });
}

}  // namespace

const UnreadTensor* StoredWeight::find(std::string_view part) const {
  const auto found = parts.find(part);
  return found == parts.end() ? nullptr : &found->second;
}

bool is_bare_fp8(const TensorInfo& info) {
  return (info.format == Format("fp8_e4m3") || info.format == Format("fp8_e5m2")) &&
         info.bytes == element_count(info.shape);
}

std::optional<Shape> shape_under(const Scheme& scheme, const StoredWeight& weight) {
  for (const auto& [part, tensor] : weight.parts) {
    const bool has_place = part == scheme.codes || part == scheme.scales ||
                           part == scheme.tensor_scale || part == kZeroPoint || part == kShape;
    if (!has_place) return std::nullopt;
  }
  const UnreadTensor* codes = weight.find(scheme.codes);
  const UnreadTensor* scales = weight.find(scheme.scales);
  if (codes == nullptr || codes->info.shape.size() != 2 || element_count(codes->info.shape) == 0 ||
      !holds_codes(codes->info, scheme) || scales == nullptr ||
      !holds_scales(scales->info, scheme.scale_type)) {
    return std::nullopt;
  }
  if (!scheme.tensor_scale.empty()) {
    const UnreadTensor* scale = weight.find(scheme.tensor_scale);
    if (scale == nullptr || !holds_scales(scale->info, ScaleType::kFloat) ||
        element_count(scale->info.shape) != 1) {
      return std::nullopt;
    }
  }
  const Shape& stored = codes->info.shape;
  std::optional<Shape> shape = scheme.is_in_words()
                                   ? stated_shape(scheme, weight)
                                   : Shape{stored[0], stored[1] * 8 / scheme.bits()};
  if (!shape) return std::nullopt;
  const Shape grid = scale_grid(scheme.block, *shape);
  if (!same_but_for_ones(scales->info.shape, grid) || !zero_points_fit(scheme, weight, grid)) {
    return std::nullopt;
  }
  return shape;
}

UnreadTensor join(const Scheme& scheme, const Shape& shape, StoredWeight weight) {
  Index bytes = 0;
  for (const auto& [part, tensor] : weight.parts) bytes += tensor.info.bytes;
  TensorInfo info = tensor_info(weight.name, shape, DType::kFloat32, format_of(scheme), bytes);
  return {std::move(info), [scheme, shape, weight = std::move(weight)] {
            return read_weight(scheme, shape, weight);
          }};
}

}  // namespace nybble::layouts
