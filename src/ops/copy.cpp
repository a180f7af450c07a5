// Copies and conversions.

#include "ops/copy.h"

#include "nybble/autodiff.h"
#include "nybble/quantize.h"
#include "ops/elementwise.h"
#include "ops/parts.h"
#include "tensor/launch.h"

namespace nybble {
namespace {

const Op kCopy{.name = "copy", .rules = {kPassThrough}};

Tensor copy_as(const Tensor& x, DType dtype) {
  return dispatch(kCopy, primitive::Copy{}, {x}, {x.shape(), dtype});
}

// NumPy's rule: the target holds every value, except that float64 is taken to hold int64.
bool is_safe_cast(DType from, DType to) {
  if (is_integer(from) && is_differentiable(to)) {
    return itemsize(real_dtype(to)) >= std::min<Index>(2 * itemsize(from), 8);
  }
  return promote_types(from, to) == to;
}

}  // namespace

void copy_into(const Tensor& target, const Tensor& source) {
  dispatch_into(kCopy, primitive::Copy{}, {source}, {target});
}

Tensor Tensor::cast(DType dtype) const {
  return dtype == this->dtype() ? *this : copy_as(*this, dtype);
}

Tensor Tensor::convert(DType dtype) const {
  if (!is_safe_cast(this->dtype(), dtype)) {
    throw DTypeError(message("convert: ", dtype, " does not hold every ", this->dtype(),
                             "; use cast to accept the loss"));
  }
  return cast(dtype);
}

Tensor Tensor::copy() const {
  if (array_of(*this).is_plain()) return copy_as(*this, dtype());
  return dispatch_composite(kCopy, primitive::Copy{}, {*this}, [this] {
    if (!format()) return pack(dequantize());
    const Parts parts = map_parts(parts_of(*this), [](const Tensor& part) { return part.copy(); });
    const Tensor result = assemble("copy", encoding_of("copy", *this), shape(), dtype(), parts);
    return is_packed() ? pack(result) : result;
  });
}

Tensor contiguous(const Tensor& x) {
  if (!array_of(x).is_plain()) return x.format() ? x : x.dequantize();
  return x.is_contiguous() ? x : copy_as(x, x.dtype());
}

void Tensor::read(DType dtype, void* destination, Index count) const {
  if (count != size()) {
    throw ShapeError(message("item: got shape ", shape(), "; expected exactly one element"));
  }
  require_values("read", array_of(*this));
  const NoGrad unrecorded;
  const ScopedRoute direct({});  // The copy waits for the writer, and for no other reader.
  copy_into(from_memory(destination, dtype, shape()), to(Device()));
}

}  // namespace nybble
