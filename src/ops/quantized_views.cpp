#include "ops/quantized_views.h"

#include <algorithm>
#include <numeric>

#include "ops/axes.h"
#include "ops/parts.h"
#include "ops/slices.h"
#include "tensor/recording.h"

namespace nybble {
namespace {

// The view of `x` that has these parts.
Array view_from(const Tensor& x, Encoding encoding, const Shape& shape, const Parts& parts) {
  const Array& source = array_of(x);
  const bool loses_copy = source.quantized->columnwise && !parts.columnwise.defined();
  if (loses_copy) encoding = encoding.columnwise();
  const bool is_copy =
      array_of(parts.codes).buffer != source.buffer || !parts.codes.is_contiguous();
  Parts own = parts;
  if (is_copy) {
    own = with_own_scales(parts);
    own.codes = contiguous(parts.codes);
  }
  Array view = array_of(assemble("view", encoding, shape, x.dtype(), own));
  if (view.buffer != source.buffer) view.buffer->read_only = true;  // A write to it would be lost.
  const bool has_shared_scale =
      encoding.has_one_scale() || encoding.tensor_scale != TensorScale::kNone;
  if (source.quantized->is_entangled || loses_copy ||
      (has_shared_scale && view.size() < x.size())) {
    entangle(view);
  }
  return view;
}

// Cuts at multiples of this along `axis` leave every block whole; 0 if no cut does.
Index boundary_spacing(const Encoding& encoding, const Shape& shape, Index axis) {
  const bool is_last = axis == shape.size() - 1;
  const bool is_flat = encoding.family() == Family::kPalette;
  if (encoding.has_one_scale()) return is_last ? encoding.code_group() : 1;
  if (is_last && !is_flat) return encoding.block.columns;

  // Blocks run on across the ends of the axis, unless they happen to end there too.
  const Index block = is_flat ? encoding.block.columns : encoding.block.rows;
  const Index stride =
      element_count(sizes_between(shape, axis + 1, shape.size() - (is_flat ? 0 : 1)));
  const bool is_outermost = element_count(sizes_between(shape, 0, axis)) == 1;
  return is_outermost || shape[axis] * stride % block == 0 ? block / std::gcd(block, stride) : 0;
}

}  // namespace

bool is_block_boundary(const Tensor& x, Index axis, Index position) {
  const Encoding* encoding = array_of(x).encoding();
  if (encoding == nullptr || x.size() == 0) return false;
  const Index spacing = boundary_spacing(*encoding, x.shape(), axis);
  return spacing != 0 && (position % spacing == 0 || position == x.shape(axis));
}

std::optional<Array> quantized_slice(const Tensor& x, const primitive::Slice& at, Index size) {
  if (!x.format()) return std::nullopt;
  if (at.step == 1 && size == x.shape(at.axis)) return array_of(x);
  const Encoding& encoding = *array_of(x).encoding();
  if (!is_block_boundary(x, at.axis, at.start) ||
      (at.step == 1 ? !is_block_boundary(x, at.axis, at.start + size)
                    : boundary_spacing(encoding, x.shape(), at.axis) != 1)) {
    return std::nullopt;
  }

  // Each part is a matrix with a row for each index before the axis. `shape_of` gives the part's
  // shape for a tensor's, and so how many entries of such a row the first positions take.
  Shape shape = x.shape();
  shape[at.axis] = size;
  const auto cut = [&](const Tensor& part, const auto& shape_of) {
    const auto entries = [&](Index positions) {
      return element_count(
          shape_of(joined({positions}, sizes_between(shape, at.axis + 1, shape.size()))));
    };
    if (at.step != 1) {
      const Tensor positions = reshape(part, {-1, x.shape(at.axis), entries(1)});
      return reshape(slice_of_size(positions, {1, at.start, at.step}, size), shape_of(shape));
    }
    const Tensor rows = reshape(part, {-1, entries(x.shape(at.axis))});
    return reshape(slice_of_size(rows, {1, entries(at.start), 1}, entries(size)), shape_of(shape));
  };
  const ScopedRecording off(false);
  Parts parts = parts_of(x);
  parts.columnwise = {};
  parts.codes = cut(parts.codes, [&](const Shape& s) { return encoding.code_shape(s, x.dtype()); });
  for (Tensor* part : {&parts.scales, &parts.zero_points}) {
    if (!part->defined() || encoding.has_one_scale()) continue;
    *part = cut(*part, [&](const Shape& s) { return encoding.scale_shape(s); });
  }
  return view_from(x, encoding, shape, parts);
}

std::optional<Array> quantized_reshape(const Tensor& x, const Shape& shape) {
  if (!x.format()) return std::nullopt;
  if (shape == x.shape()) return array_of(x);
  const Encoding& encoding = *array_of(x).encoding();
  const Index before = row_length(x.shape());
  const Index after = row_length(shape);
  const Index block = encoding.block.rows == 1 ? encoding.block.columns : 0;
  const bool keeps_blocks =
      before == after || (block != 0 && before % block == 0 && after % block == 0);
  if (!encoding.ignores_rows() && (shape.empty() || x.size() == 0 || !keeps_blocks))
    return std::nullopt;

  const ScopedRecording off(false);
  Parts parts = parts_of(x);
  for (Tensor* part : {&parts.scales, &parts.zero_points}) {
    if (part->defined()) *part = flatten(*part);
  }
  if (parts.columnwise.defined()) {
    const bool keeps_copy = before == after && x.size() > 0;
    parts.columnwise =
        keeps_copy ? reshape(parts.columnwise, encoding.columnwise_shape(shape)) : Tensor();
    if (keeps_copy && !parts.columnwise.format()) parts.columnwise = {};
  }
  return view_from(x, encoding, shape, parts);
}

std::optional<Array> quantized_transpose(const Tensor& x, const Axes& order) {
  if (!x.format()) return std::nullopt;
  if (std::ranges::is_sorted(order)) return array_of(x);
  const Encoding& encoding = *array_of(x).encoding();
  if (encoding.family() == Family::kPalette) return std::nullopt;
  const bool keeps_rows = order.back() == x.ndim() - 1 && encoding.block.rows <= 1;
  const bool has_square_blocks =
      encoding.scale_dtype() == DType::kFloat32 && encoding.code_group() == 1 &&
      encoding.block.rows == encoding.block.columns && (x.ndim() == 2 || encoding.has_one_scale());
  if (!keeps_rows && !has_square_blocks) return std::nullopt;

  const ScopedRecording off(false);
  Parts parts = parts_of(x);
  parts.columnwise = {};
  parts.codes = transpose(parts.codes, order);
  for (Tensor* part : {&parts.scales, &parts.zero_points}) {
    if (!part->defined() || encoding.has_one_scale()) continue;
    *part = transpose(*part, sizes_between(order, 0, part->ndim()));
  }
  return view_from(x, encoding, sizes_at(x.shape(), order), parts);
}

}  // namespace nybble
