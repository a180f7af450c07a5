#include "backends/webgpu/discover.h"

#include <algorithm>

#include "backends/webgpu/gpu.h"
#include "core/message.h"
#include "nybble/error.h"

namespace nybble::webgpu {
namespace {

struct Candidate {
  Adapter adapter;
  int rank;  // The lowest is the best.
};

Candidate examine(WGPUAdapter handle) {
  WGPUAdapterInfo info{};
  wgpu().AdapterGetInfo(handle, &info);
  const bool is_software = info.adapterType == WGPUAdapterType_CPU;
  const char* interface = info.backendType == WGPUBackendType_Metal    ? "Metal"
                          : info.backendType == WGPUBackendType_Vulkan ? "Vulkan"
                                                                       : "Direct3D 12";
  const std::string_view driver = text_of(info.description);
  Candidate candidate{
      {handle,
       message(text_of(info.device), ", ", interface, driver.empty() ? "" : ", ", driver,
               is_software ? ", a software driver" : ""),
       is_software},
      is_software ? WGPUAdapterType_Unknown + 1 : static_cast<int>(info.adapterType)};
  wgpu().AdapterInfoFreeMembers(info);
  return candidate;
}

std::vector<Candidate> find_adapters() {
  // OpenGL would only list the same hardware again, with fewer features.
  const WGPUInstanceExtras extras{
      .chain = {nullptr, static_cast<WGPUSType>(WGPUSType_InstanceExtras)},
      .backends = WGPUInstanceBackend_Primary,
      .flags = WGPUInstanceFlag_DiscardHalLabels};
  const WGPUInstanceDescriptor descriptor{&extras.chain};
  const Owned<WGPUInstance> instance(wgpu().CreateInstance(&descriptor));
  if (!instance) return {};
  std::vector<WGPUAdapter> handles(
      wgpu().InstanceEnumerateAdapters(instance.get(), nullptr, nullptr));
  if (handles.empty()) return {};
  wgpu().InstanceEnumerateAdapters(instance.get(), nullptr, handles.data());

  std::vector<Candidate> candidates(handles.size());
  std::ranges::transform(handles, candidates.begin(), examine);
  std::ranges::stable_sort(candidates, {}, &Candidate::rank);
  return candidates;
}

Discovery look() {
  Discovery found;
  try {
    for (const Candidate& candidate : find_adapters()) {
      const std::size_t index = found.backends.size();
      found.backends.push_back(
          new Gpu(index == 0 ? "webgpu" : message("webgpu:", index), candidate.adapter));
    }
    if (found.backends.empty()) {
      found.why_none =
          "wgpu-native found no adapter; install your GPU's Vulkan driver, or Mesa's lavapipe "
          "(mesa-vulkan-drivers) to run in software";
    }
  } catch (const DeviceError& error) {
    found.why_none = error.what();
  }
  return found;
}

}  // namespace

const Discovery& discover() {
  static const auto* const found = new Discovery(look());  // Static tensors outlive main.
  return *found;
}

}  // namespace nybble::webgpu
