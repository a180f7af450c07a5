#include "backends/backend.h"

#include "core/message.h"
#include "nybble/error.h"

namespace nybble {

// NOLINTNEXTLINE(performance-unnecessary-value-param): those who override it keep the deleter.
std::shared_ptr<Buffer> Backend::borrow(void* /*address*/, std::function<void()> deleter) {
  if (deleter) deleter();
  throw DeviceError(message("from_memory: the memory of ", name(),
                            " has no addresses; wrap memory on the cpu and move it"));
}

std::byte* Backend::address(const Buffer& /*buffer*/) const {
  throw DeviceError(message("device_address: the memory of ", name(), " has no addresses; move ",
                            "the tensor to the cpu first"));
}

std::optional<std::string> Backend::why_unavailable(const FormatSpec& format) const {
  if (decodes(format)) return std::nullopt;
  return message(name(), " has no decoder for ", format.name, "; keep the tensor on the cpu");
}

void Backend::require_decoder(std::string_view op, const FormatSpec& format) const {
  if (const auto reason = why_unavailable(format)) throw DeviceError(message(op, ": ", *reason));
}

bool Backend::supports(const Primitive& primitive, DType dtype) const {
  return dtype == DType::kFloat32 || is_any_of<primitive::Reduce, primitive::Scan>(primitive);
}

std::pair<Index, Index> extent_of(const Array& array) {
  if (!array.is_plain() || array.size() == 0) {
    return {array.offset, array.offset + array.buffer->backend->stored_bytes(array)};
  }
  const Index item = itemsize(array.dtype);
  std::pair extent{array.offset, array.offset + item};
  for (Index axis = 0; axis < array.ndim(); ++axis) {
    const Index reach = (array.shape[axis] - 1) * array.strides[axis] * item;
    (reach < 0 ? extent.first : extent.second) += reach;
  }
  return extent;
}

}  // namespace nybble
