#include "nybble/layouts.h"

#include "nybble/ops/arrange.h"
#include "nybble/ops/logic.h"
#include "nybble/quantize.h"
#include "ops/axes.h"
#include "ops/parts.h"

namespace nybble {
namespace {

// A swizzled tile is [32][4][4]: a row within its quarter, the quarter, and the column.
constexpr Index kTileRows = 128;
constexpr Index kTileColumns = 4;
constexpr Index kQuarters = 4;
constexpr Index kQuarterRows = kTileRows / kQuarters;

constexpr Index kCcvAlignment = 128;

Tensor pad_to_multiples(const Tensor& matrix, Index rows, Index columns) {
  return pad(matrix, {{.high = round_up(matrix.shape(0), rows) - matrix.shape(0)},
                      {.high = round_up(matrix.shape(1), columns) - matrix.shape(1)}});
}

// Both directions exchange the quarters with the tiles across.
Tensor exchange_axes(const Tensor& x, const Shape& shape) {
  return dense(swapaxes(reshape(x, shape), 1, 3));
}

// A copy of the bytes of `x`, as a vector of `dtype`.
Tensor reinterpreted(const Tensor& x, DType dtype) {
  Array array = array_of(x.detach().copy());
  array.shape = {array.bytes() / itemsize(dtype)};
  array.strides = {1};
  array.dtype = dtype;
  return wrap(std::move(array));
}

}  // namespace

Tensor swizzle_scales(const Tensor& scales) {
  const Tensor padded = pad_to_multiples(as_matrix(scales), kTileRows, kTileColumns);
  return flatten(exchange_axes(padded, {padded.shape(0) / kTileRows, kQuarters, kQuarterRows,
                                        padded.shape(1) / kTileColumns, kTileColumns}));
}

Tensor unswizzle_scales(const Tensor& swizzled, Index rows, Index columns) {
  check_shape("unswizzle_scales", {rows, columns});
  const Shape padded{round_up(rows, kTileRows), round_up(columns, kTileColumns)};
  check_shape("unswizzle_scales", padded);
  if (swizzled.size() != element_count(padded)) {
    throw FormatError(message("unswizzle_scales: got ", swizzled.size(), " scales; ", rows, " by ",
                              columns, " take ", element_count(padded), " once swizzled"));
  }
  const Tensor matrix = exchange_axes(swizzled, {padded[0] / kTileRows, padded[1] / kTileColumns,
                                                 kQuarterRows, kQuarters, kTileColumns});
  return slice(reshape(matrix, padded), {0, 0}, {rows, columns}).copy();
}

Tensor gemm_scales(const Tensor& q) {
  const Encoding& encoding = encoding_of("gemm_scales", q);
  if (encoding.has_elements() && encoding.scale_dtype() == DType::kUInt8) {
    return swizzle_scales(*q.scales());
  }
  if (encoding.family() != Family::kFp8 || encoding.block.columns == 0) {
    throw FormatError(
        message("gemm_scales: got ", *q.format(), "; expected MX, NVFP4 or blockwise FP8"));
  }
  const Tensor scales = as_matrix(*q.scales());
  return pad_to_multiples(encoding.block.rows == 1 ? transpose(scales) : scales, 1, kTileColumns);
}

Tensor to_ccv_blob(const Tensor& q) {
  const Encoding& encoding = encoding_of("to_ccv_blob", q);
  if (encoding.element != Element::kInt8 || encoding.block != BlockShape(1, 0) ||
      encoding.has_zero_points || encoding.tensor_scale != TensorScale::kNone) {
    throw FormatError(message("to_ccv_blob: got ", *q.format(), " in blocks of ", encoding.block,
                              "; expected int8 with only a scale for each row"));
  }
  const Tensor scales = q.scales()->cast(q.dtype());
  if (!array_equal(scales.cast(DType::kFloat32), *q.scales())) {
    throw FormatError(message("to_ccv_blob: ccv keeps scales in the tensor's ", q.dtype(),
                              ", which would round these; quantize with refine"));
  }
  const Tensor codes = pad_to_multiples(reshape(q.codes(), {1, q.size()}), 1, kCcvAlignment);
  return concatenate({flatten(codes), reinterpreted(scales, DType::kUInt8)});
}

Tensor from_ccv_blob(const Tensor& blob, const Shape& shape, DType dtype) {
  constexpr std::string_view kOp = "from_ccv_blob";
  const Encoding encoding(Format("int8").spec());
  encoding.check(kOp, shape);
  require_floating(kOp, "dtype", dtype);
  if (blob.dtype() != DType::kUInt8) {
    throw DTypeError(message(kOp, ": the blob is ", blob.dtype(), "; expected uint8"));
  }
  const Index scales_at = round_up(element_count(shape), kCcvAlignment);
  const Index bytes = scales_at + row_count(shape) * itemsize(dtype);
  if (blob.size() != bytes) {
    throw FormatError(
        message(kOp, ": got ", blob.size(), " bytes; ", dtype, " ", shape, " takes ", bytes));
  }
  const Tensor flat = flatten(blob);
  return assemble(kOp, encoding, shape, dtype,
                  {slice(flat, 0, 0, element_count(shape)).copy(),
                   reinterpreted(slice(flat, 0, scales_at, bytes), dtype)});
}

}  // namespace nybble
