#include <array>

#include "backends/backend.h"
#include "backends/cuda/discover.h"
#include "backends/webgpu/discover.h"

namespace nybble {
namespace {

const Discovery& discover_cpu() {
  static const Discovery kFound{{&cpu_backend()}};
  return kFound;
}

}  // namespace

std::span<const BackendKind> backend_kinds() {
  static constexpr std::array kKinds = {BackendKind{"cpu", discover_cpu},
                                        BackendKind{"webgpu", webgpu::discover},
                                        BackendKind{"cuda", cuda::discover}};
  return kKinds;
}

}  // namespace nybble
