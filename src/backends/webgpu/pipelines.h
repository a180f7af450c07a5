#pragma once

#include <span>
#include <string>
#include <string_view>
#include <unordered_map>

#include "backends/webgpu/connection.h"
#include "backends/webgpu/page.h"

namespace nybble::webgpu {

/// A kernel's storage bindings are numbered from 1. Binding 0 holds its parameters.
struct Binding {
  Page* page;
  bool is_writable;
};

struct Pipeline {
  Owned<WGPUBindGroupLayout> layout;
  Owned<WGPUComputePipeline> pipeline;
};

/// Compiles each shader once.
class Pipelines {
 public:
  explicit Pipelines(Connection& connection) : connection_(&connection) {}

  /// The pipeline of `source`, which `preprocess` takes, and which declares those bindings.
  /// @throws DeviceError, naming `name`, with the compiler's message.
  const Pipeline& find(std::string_view name, const std::string& source,
                       std::span<const Binding> bindings);

  std::size_t size() const { return compiled_.size(); }

 private:
  Pipeline compile(std::string_view name, const std::string& code,
                   std::span<const Binding> bindings) const;

  Connection* connection_;
  std::unordered_map<std::string, Pipeline> compiled_;
};

}  // namespace nybble::webgpu
