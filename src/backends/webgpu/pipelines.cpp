#include "backends/webgpu/pipelines.h"

#include <vector>

#include "backends/webgpu/preprocess.h"
#include "core/message.h"

namespace nybble::webgpu {
namespace {

WGPUStringView view_of(std::string_view text) { return {text.data(), text.size()}; }

Owned<WGPUBindGroupLayout> make_layout(WGPUDevice device, std::span<const Binding> bindings) {
  std::vector<WGPUBindGroupLayoutEntry> entries;
  entries.reserve(bindings.size() + 1);
  const auto add = [&](WGPUBufferBindingType type) {
    entries.push_back({.binding = static_cast<std::uint32_t>(entries.size()),
                       .visibility = WGPUShaderStage_Compute,
                       .buffer = {.type = type}});
  };
  add(WGPUBufferBindingType_Uniform);
  for (const Binding& binding : bindings) {
    add(binding.is_writable ? WGPUBufferBindingType_Storage
                            : WGPUBufferBindingType_ReadOnlyStorage);
  }
  const WGPUBindGroupLayoutDescriptor descriptor{.entryCount = entries.size(),
                                                 .entries = entries.data()};
  return Owned<WGPUBindGroupLayout>(wgpu().DeviceCreateBindGroupLayout(device, &descriptor));
}

}  // namespace

const Pipeline& Pipelines::find(std::string_view name, const std::string& source,
                                std::span<const Binding> bindings) {
  if (const auto found = compiled_.find(source); found != compiled_.end()) return found->second;
  return compiled_.emplace(source, compile(name, preprocess(source), bindings)).first->second;
}

Pipeline Pipelines::compile(std::string_view name, const std::string& code,
                            std::span<const Binding> bindings) const {
  WGPUDevice device = connection_->device();
  const std::string doing = message("compiling ", name);

  const WGPUShaderSourceWGSL source{{nullptr, WGPUSType_ShaderSourceWGSL}, view_of(code)};
  const WGPUShaderModuleDescriptor shader_descriptor{&source.chain, view_of(name)};
  const Owned<WGPUShaderModule> shader(wgpu().DeviceCreateShaderModule(device, &shader_descriptor));
  Pipeline result{make_layout(device, bindings)};
  connection_->check(doing);

  WGPUBindGroupLayout group = result.layout.get();
  const WGPUPipelineLayoutDescriptor layout_descriptor{.bindGroupLayoutCount = 1,
                                                       .bindGroupLayouts = &group};
  const Owned<WGPUPipelineLayout> layout(
      wgpu().DeviceCreatePipelineLayout(device, &layout_descriptor));
  const WGPUComputePipelineDescriptor descriptor{
      .label = view_of(name),
      .layout = layout.get(),
      .compute = {.module = shader.get(), .entryPoint = view_of("main")}};
  result.pipeline.reset(wgpu().DeviceCreateComputePipeline(device, &descriptor));
  connection_->check(doing);
  return result;
}

}  // namespace nybble::webgpu
