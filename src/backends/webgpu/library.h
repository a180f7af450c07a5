#pragma once

#include <wgpu.h>

#include <memory>
#include <string_view>
#include <type_traits>

// wgpu-native, loaded at run time.
namespace nybble::webgpu {

// clang-format off
#define NYBBLE_WGPU_OBJECTS(X) \
  X(Adapter) X(BindGroup) X(BindGroupLayout) X(Buffer) X(CommandBuffer) X(CommandEncoder) \
  X(ComputePassEncoder) X(ComputePipeline) X(Device) X(Instance) X(PipelineLayout) X(Queue) \
  X(ShaderModule)

#define NYBBLE_WGPU_FUNCTIONS(X) \
  X(CreateInstance) X(InstanceEnumerateAdapters) \
  X(AdapterGetInfo) X(AdapterGetLimits) X(AdapterInfoFreeMembers) X(AdapterRequestDevice) \
  X(DeviceCreateBindGroup) X(DeviceCreateBindGroupLayout) X(DeviceCreateBuffer) \
  X(DeviceCreateCommandEncoder) X(DeviceCreateComputePipeline) X(DeviceCreatePipelineLayout) \
  X(DeviceCreateShaderModule) X(DeviceGetQueue) X(DevicePoll) \
  X(BufferGetConstMappedRange) X(BufferMapAsync) X(BufferUnmap) \
  X(CommandEncoderBeginComputePass) X(CommandEncoderCopyBufferToBuffer) X(CommandEncoderFinish) \
  X(ComputePassEncoderDispatchWorkgroups) X(ComputePassEncoderEnd) \
  X(ComputePassEncoderSetBindGroup) X(ComputePassEncoderSetPipeline) \
  X(QueueSubmitForIndex) X(QueueWriteBuffer)
// clang-format on

/// The functions in use, without their prefix.
struct Library {
// NOLINTBEGIN(bugprone-macro-parentheses,readability-identifier-naming): wgpu-native's names.
#define NYBBLE_MEMBER(name) decltype(&wgpu##name) name = nullptr;
#define NYBBLE_RELEASE_MEMBER(object) NYBBLE_MEMBER(object##Release)
  NYBBLE_WGPU_FUNCTIONS(NYBBLE_MEMBER)
  NYBBLE_WGPU_OBJECTS(NYBBLE_RELEASE_MEMBER)
#undef NYBBLE_RELEASE_MEMBER
#undef NYBBLE_MEMBER
  // NOLINTEND(bugprone-macro-parentheses,readability-identifier-naming)
};

/// Loads it at the first call.
/// @throws DeviceError, saying how to install it, if it is missing or of another version.
const Library& wgpu();

struct Release {
#define NYBBLE_RELEASE(object) \
  void operator()(WGPU##object handle) const { wgpu().object##Release(handle); }
  NYBBLE_WGPU_OBJECTS(NYBBLE_RELEASE)
#undef NYBBLE_RELEASE
};

template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Release>;

inline std::string_view text_of(WGPUStringView view) {
  if (view.data == nullptr) return {};
  return view.length == WGPU_STRLEN ? view.data : std::string_view(view.data, view.length);
}

}  // namespace nybble::webgpu
