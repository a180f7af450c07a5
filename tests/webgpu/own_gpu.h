#pragma once

#include "backends/webgpu/gpu.h"
#include "nybble/device.h"

namespace nybble::testing {

/// What WebGPU guarantees for a binding, however much more the adapter has.
inline constexpr webgpu::Limits kDefaultLimits{.page_bytes = Index{128} << 20};

/// A device of a test's own, which it may limit, count the work of, or lose. Its tensors must go
/// first.
class OwnGpu {
 public:
  static const webgpu::Adapter& best_adapter() {
    return static_cast<webgpu::Gpu&>(Device("webgpu").backend()).adapter();
  }

  explicit OwnGpu(const webgpu::Limits& limits = {},
                  const webgpu::Adapter& adapter = best_adapter())
      : gpu_("webgpu:own", adapter, limits) {}

  Device device() { return Device(gpu_); }
  webgpu::Gpu::Access runtime() { return webgpu::Gpu::Access(gpu_); }

 private:
  webgpu::Gpu gpu_;
};

}  // namespace nybble::testing
