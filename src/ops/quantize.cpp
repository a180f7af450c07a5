#include "nybble/quantize.h"

#include "nybble/autodiff.h"
#include "ops/checks.h"
#include "ops/copy.h"

namespace nybble {
namespace {

// Gradients pass straight through rounding.
const Op kQuantize{.name = "quantize", .rules = {kPassThrough}, .takes_encoded = true};
const Op kDequantize{.name = "dequantize", .rules = {kPassThrough}, .takes_encoded = true};
const Op kPack{.name = "pack", .rules = {kPassThrough}, .takes_encoded = true};
const Op kUnpack{.name = "unpack", .takes_encoded = true};
const Op kFromCodes{.name = "from_codes"};

void check_rows(std::string_view op, const FormatSpec& format, const Shape& shape) {
  if (shape.empty()) {
    throw ShapeError(message(op, ": got a scalar; ", format.name, " needs at least one axis"));
  }
  if (format.gguf_type && shape.back() % format.block_size != 0) {
    throw ShapeError(message(op, ": got shape ", shape, "; ", format.name,
                             " needs rows that are a multiple of ", format.block_size,
                             ", while int8 takes any length"));
  }
}

// The same values in or out of the packed layout. Scales are not part of it.
Tensor relayout(const Op& op, const Primitive& primitive, const Tensor& w, bool packed) {
  const Array& source = array_of(w);
  Tensor result = dispatch(op, primitive, {w}, {w.shape(), w.dtype(), source.format, packed});
  const NoGrad unrecorded;
  if (source.scales) copy_into(*result.scales(), *w.scales());
  return result;
}

const Array& quantized_array(std::string_view op, const Tensor& x) {
  if (!x.format())
    throw FormatError(message(op, ": the tensor is plain ", x.dtype(), "; quantize it first"));
  return array_of(x);
}

std::shared_ptr<const Array> given_scales(Format format, const Shape& shape,
                                          const std::optional<Tensor>& scales) {
  if (scales.has_value() != format.spec().has_row_scales()) {
    throw FormatError(
        message("from_codes: ", format,
                scales ? " keeps its scales among the codes; pass none" : " needs scales"));
  }
  if (!scales) return nullptr;
  require_floating("from_codes", "scales", scales->dtype());
  if (scales->size() != row_count(shape)) {
    throw ShapeError(message("from_codes: got scales ", scales->shape(), " for shape ", shape,
                             "; expected one for each row"));
  }
  const Shape rows(shape.begin(), shape.end() - 1);
  return std::make_shared<Array>(array_of(reshape(dense(*scales, DType::kFloat32), rows)));
}

}  // namespace

Tensor quantize(const Tensor& x, Format format, const QuantizeOptions& options) {
  require_floating("quantize", "x", x.dtype());
  check_rows("quantize", format.spec(), x.shape());
  if (options.refine && !format.spec().has_row_scales()) {
    throw FormatError(message("quantize: ", format, " has no option 'refine'; int8 does"));
  }
  return dispatch(kQuantize, primitive::Quantize{{.refine = options.refine}}, {x},
                  {x.shape(), x.dtype(), &format.spec()});
}

Tensor dequantize(const Tensor& x, std::optional<DType> dtype) {
  const DType target = dtype.value_or(x.dtype());
  if (array_of(x).is_plain()) return x.cast(target);
  require_floating("dequantize", "dtype", target);
  return dispatch(kDequantize, primitive::Dequantize{}, {x}, {x.shape(), target});
}

Tensor from_codes(Format format, const Shape& shape, const Tensor& codes,
                  const FromCodesOptions& options) {
  check_shape("from_codes", shape);
  check_rows("from_codes", format.spec(), shape);
  require_floating("from_codes", "dtype", options.dtype);
  if (codes.dtype() != DType::kUInt8 && codes.dtype() != DType::kInt8) {
    throw DTypeError(message("from_codes: codes are ", codes.dtype(), "; expected uint8 or int8"));
  }
  const Index bytes = row_count(shape) * format.spec().code_bytes(shape.back());
  if (codes.size() != bytes) {
    throw ShapeError(message("from_codes: got ", codes.size(), " bytes; ", format, " of shape ",
                             shape, " takes ", bytes));
  }
  if (options.scales && options.scales->device() != codes.device()) {
    throw DeviceError("from_codes: codes and scales are on different devices; move them to one");
  }
  Array array = array_of(contiguous(codes));
  array.shape = shape;
  array.strides = row_major_strides(shape);
  array.dtype = options.dtype;
  array.format = &format.spec();
  return dispatch_composite(kFromCodes, primitive::Reshape{},
                            {codes, options.scales.value_or(Tensor())}, [&] {
                              array.scales = given_scales(format, shape, options.scales);
                              return wrap(std::move(array));
                            });
}

Tensor pack(const Tensor& w) {
  if (w.ndim() != 2)
    throw ShapeError(message("pack: got shape ", w.shape(), "; expected a matrix"));
  if (w.is_packed()) return w;
  if (!w.format() && widened(w.dtype()) != DType::kFloat32) {
    throw DTypeError(message("pack: got ", w.dtype(),
                             "; expected float32, float16, bfloat16 or a quantized tensor"));
  }
  return relayout(kPack, primitive::Pack{}, w.format() ? w : contiguous(w), true);
}

Tensor Tensor::dequantize(std::optional<DType> dtype) const {
  return nybble::dequantize(*this, dtype);
}

Tensor Tensor::codes() const {
  const Array& array = quantized_array("codes", *this);
  const NoGrad unrecorded;
  if (array.packed) {
    const Tensor unpacked = relayout(kUnpack, primitive::Unpack{}, *this, false);
    array_of(unpacked).buffer->read_only = true;  // A write to this copy would be lost.
    return unpacked.codes();
  }
  Shape bytes = array.shape;
  bytes.back() = array.row_bytes();
  return wrap({array.buffer, array.offset, bytes, row_major_strides(bytes), DType::kUInt8});
}

std::optional<Tensor> Tensor::scales() const {
  const Array& array = quantized_array("scales", *this);
  return array.scales ? std::optional(wrap(*array.scales)) : std::nullopt;
}

}  // namespace nybble
