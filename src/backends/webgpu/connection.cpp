#include "backends/webgpu/connection.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "core/ascii.h"
#include "core/message.h"
#include "nybble/error.h"

namespace nybble::webgpu {
namespace {

Limits within(Limits wanted, const WGPULimits& has) {
  const std::uint64_t binding = std::min(has.maxStorageBufferBindingSize, has.maxBufferSize);
  wanted.page_bytes = static_cast<Index>(
      std::bit_floor(std::min(binding, static_cast<std::uint64_t>(wanted.page_bytes))));
  wanted.bindings = std::min<Index>(wanted.bindings, has.maxStorageBuffersPerShaderStage);
  wanted.workgroups = std::min<Index>(wanted.workgroups, has.maxComputeWorkgroupsPerDimension);
  return wanted;
}

Connection& self(void* address) { return *static_cast<Connection*>(address); }

}  // namespace

Connection::Connection(WGPUAdapter adapter, const Limits& wanted) {
  WGPULimits has{};
  wgpu().AdapterGetLimits(adapter, &has);
  limits_ = within(wanted, has);

  // wgpu-native calls these from inside the call that fails.
  const auto on_lost = [](const WGPUDevice*, WGPUDeviceLostReason, WGPUStringView text, void* us,
                          void*) { self(us).lose(text_of(text)); };
  const auto on_error = [](const WGPUDevice*, WGPUErrorType, WGPUStringView text, void* us, void*) {
    self(us).report(text_of(text));
  };
  const auto on_device = [](WGPURequestDeviceStatus, WGPUDevice device, WGPUStringView text,
                            void* us, void*) {
    self(us).device_.reset(device);
    if (device == nullptr) self(us).report(text_of(text));
  };
  const WGPUDeviceDescriptor descriptor{
      .requiredLimits = &has,
      .deviceLostCallbackInfo = {nullptr, WGPUCallbackMode_AllowSpontaneous, on_lost, this},
      .uncapturedErrorCallbackInfo = {nullptr, on_error, this}};
  wgpu().AdapterRequestDevice(adapter, &descriptor,
                              {nullptr, WGPUCallbackMode_AllowSpontaneous, on_device, this});
  check("opening the device");
  queue_.reset(wgpu().DeviceGetQueue(device()));
}

// wgpu-native 27 gives every error the type of a validation error, so only its text tells.
void Connection::report(std::string_view error) {
  if (error.find("device is lost") != std::string_view::npos) lose("as its driver reports");
  if (error_.empty()) error_ = message(": ", trim(error));
}

void Connection::lose(std::string_view reason) {
  if (why_lost_.empty()) why_lost_ = message("(", trim(reason), ")");
}

void Connection::check(std::string_view doing) {
  if (!why_lost_.empty()) {
    throw DeviceError(message("webgpu: the device is lost, and its tensors with it ", why_lost_,
                              "; go on with the cpu, or start the program again"));
  }
  if (error_.empty()) return;
  const std::string error = std::exchange(error_, {});
  if (error.find("Not enough memory") != std::string::npos)
    throw MemoryError(message("webgpu: out of device memory while ", doing));
  throw DeviceError(message("webgpu: failed while ", doing, error));
}

void Connection::check_or_lose(std::string_view doing) {
  if (!error_.empty()) lose(message("it failed while ", doing, error_));
  check(doing);
}

Owned<WGPUBuffer> Connection::create_buffer(Index bytes, WGPUBufferUsage usage) {
  const WGPUBufferDescriptor descriptor{.usage = usage, .size = static_cast<std::uint64_t>(bytes)};
  Owned<WGPUBuffer> buffer(wgpu().DeviceCreateBuffer(device(), &descriptor));
  check(message("allocating ", bytes, " bytes"));
  return buffer;
}

}  // namespace nybble::webgpu
