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

}  // namespace nybble
