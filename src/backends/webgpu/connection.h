#pragma once

#include <string>
#include <string_view>

#include "backends/webgpu/library.h"
#include "backends/webgpu/limits.h"

namespace nybble::webgpu {

/// An open device, and the errors that it reports. wgpu-native hands back an invalid object where
/// a call fails, and aborts if that is submitted, so every such call is followed by `check`.
class Connection {
 public:
  /// @throws DeviceError
  Connection(WGPUAdapter adapter, const Limits& wanted);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  WGPUDevice device() const { return device_.get(); }
  WGPUQueue queue() const { return queue_.get(); }
  const Limits& limits() const { return limits_; }

  /// Raises what went wrong since the last check. Once the device is lost, always raises.
  /// @throws MemoryError or DeviceError, saying that it happened while `doing` something.
  void check(std::string_view doing);
  /// As `check`, for work that others count on: after an error, the device counts as lost.
  void check_or_lose(std::string_view doing);
  /// What wgpu-native's callbacks call.
  void report(std::string_view error);
  void lose(std::string_view reason);

  /// @throws MemoryError or DeviceError.
  Owned<WGPUBuffer> create_buffer(Index bytes, WGPUBufferUsage usage);

 private:
  Limits limits_;
  std::string error_;
  std::string why_lost_;
  Owned<WGPUDevice> device_;
  Owned<WGPUQueue> queue_;
};

}  // namespace nybble::webgpu
