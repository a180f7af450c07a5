#include "backends/backend.h"

#include "core/message.h"
#include "nybble/error.h"

namespace nybble {

// NOLINTNEXTLINE(performance-unnecessary-value-param): those who override it keep the deleter.
std::shared_ptr<Buffer> Backend::borrow(void* /*address*/, std::function<void()> deleter) {
  if (deleter) deleter();
  throw DeviceError(message("from_memory: the memory of ", name(),
                            " has no addresses; wrap memory ", "on the cpu and move it"));
}

std::byte* Backend::address(const Buffer& /*buffer*/) const {
  throw DeviceError(message("device_address: the memory of ", name(), " has no addresses; move ",
                            "the tensor to the cpu first"));
}

bool Backend::supports(const Primitive& primitive, DType dtype) const {
  using namespace primitive;
  return dtype == DType::kFloat32 ||
         !is_any_of<Norm, NormGradient, SwigluGradient, CrossEntropy, CrossEntropyGradient, Softmax,
                    Rope, Attention>(primitive);
}

}  // namespace nybble
