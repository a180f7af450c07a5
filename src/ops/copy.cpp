// Copies and conversions.

#include "backends/backend.h"
#include "nybble/quantize.h"
#include "ops/checks.h"

namespace nybble {
namespace {

const Op kCopy{.name = "copy"};

Tensor copy_as(const Tensor& x, DType dtype) {
  return dispatch(kCopy, primitive::Copy{}, {x}, {x.shape(), dtype});
}

}  // namespace

Tensor Tensor::cast(DType dtype) const {
  return dtype == this->dtype() ? *this : copy_as(*this, dtype);
}

Tensor contiguous(const Tensor& x) {
  if (!array_of(x).is_plain()) return x.dequantize();
  return x.is_contiguous() ? x : copy_as(x, x.dtype());
}

Tensor Tensor::to(Device device) const {
  if (device == this->device()) return *this;
  throw DeviceError(message("to: no transfer from ", this->device(), " to ", device));
}

void Tensor::read(DType dtype, void* destination, Index count) const {
  if (count != size()) {
    throw ShapeError(message("item: got shape ", shape(), "; expected exactly one element"));
  }
  dispatch_into(kCopy, primitive::Copy{}, {to(Device())},
                {from_memory(destination, dtype, shape())});
}

}  // namespace nybble
