// Moving a tensor to another device.

#include <array>

#include "core/message.h"
#include "nybble/ops/shape.h"
#include "nybble/quantize.h"
#include "ops/parts.h"
#include "tensor/dispatch.h"
#include "tensor/launch.h"

namespace nybble {
namespace {

Tensor move_back(const Call& c, const Tensor& t) { return t.to(c.device(0)); }

const Op kTo{.name = "to", .rules = {{{kNothing, move_back}}}, .takes_encoded = true};

// Between the CPU and another device, in either direction.
Tensor transfer(const Tensor& x, Device device) {
  const Tensor source = contiguous(x);
  const Array from = array_of(source);
  Backend& runner = (device == Device() ? x.device() : device).backend();
  const Array to = allocate_array(kTo.name, {x.shape(), x.dtype()}, device.backend());
  launch({kTo.name, primitive::Transfer{}, runner, std::array{&from}, std::array{&to}}, nullptr);
  return wrap(to);
}

Tensor moved(const Tensor& x, Device device) {
  if (x.device() != Device() && device != Device()) return moved(moved(x, Device()), device);
  if (array_of(x).is_plain()) return transfer(x, device);
  // Each back end packs in its own way.
  if (!x.format()) return pack(transfer(x.dequantize(), device));
  const Parts parts =
      map_parts(parts_of(x), [&](const Tensor& part) { return moved(part, device); });
  const Tensor result = assemble(kTo.name, *array_of(x).encoding(), x.shape(), x.dtype(), parts);
  return x.is_packed() ? pack(result) : result;
}

void check_movable(const Array& x, Device device) {
  if (capture_of(kTo.name, std::array{&x}) != nullptr) {
    throw DeviceError(message("to: a graph runs on one device, so it cannot move a symbol from ",
                              x.buffer->backend->name(), " to ", device, "; move it outside"));
  }
  if (!device.holds(x.dtype)) {
    throw DeviceError(
        message("to: ", device, " has no ", x.dtype,
                x.quantized ? "; quantize it from float32" : "; cast it to float32 first"));
  }
}

}  // namespace

Tensor Tensor::to(Device device) const {
  if (device == this->device()) return *this;
  check_movable(array_of(*this), device);
  return dispatch_composite(kTo, primitive::Transfer{}, {*this},
                            [&] { return moved(*this, device); });
}

}  // namespace nybble
