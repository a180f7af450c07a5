#pragma once

#include <unistd.h>

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "backends/backend.h"
#include "backends/webgpu/page_pool.h"

namespace nybble::webgpu {

struct Adapter {
  WGPUAdapter handle;  ///< Never released.
  std::string description;
  bool is_software;
};

/// What an open device consists of.
struct Runtime {
  Runtime(const Adapter& adapter, const Limits& limits);

  Connection connection;
  Pipelines pipelines{connection};
  Commands commands;
  PagePool pool{connection, commands};
};

/// The back end of one adapter. It must outlive its buffers.
class Gpu final : public Backend {
 public:
  /// Keeps other threads away from the runtime until the end of the scope.
  class Access {
   public:
    /// Opens the device the first time.
    /// @throws DeviceError if that fails, if it is lost, or in the child of a fork.
    explicit Access(Gpu& gpu);
    Runtime* operator->() const { return runtime_; }

   private:
    std::unique_lock<std::recursive_mutex> lock_;
    Runtime* runtime_ = nullptr;
  };

  Gpu(std::string name, Adapter adapter, const Limits& limits = {})
      : name_(std::move(name)), adapter_(std::move(adapter)), limits_(limits) {}

  const Adapter& adapter() const { return adapter_; }

  std::string_view name() const override { return name_; }
  std::string description() const override { return adapter_.description; }
  bool is_software() const override { return adapter_.is_software; }
  bool holds(DType dtype) const override { return dtype < DType::kFloat64; }
  std::shared_ptr<Buffer> allocate(Index bytes) override;
  bool decodes(const FormatSpec& format) const override;
  Index packed_bytes(const Array& matrix) const override;
  bool has_integer_product(const Array& weight) const override;
  bool supports(const Primitive& primitive, DType dtype) const override;
  void run(const Primitive& primitive, Arrays inputs, Arrays outputs) override;
  std::uint64_t mark() override;
  bool reach(std::uint64_t mark, bool wait) override;

 private:
  friend struct GpuBuffer;

  // A driver's threads and handles do not survive fork.
  bool is_forked() const { return getpid() != owner_; }

  std::string name_;
  Adapter adapter_;
  Limits limits_;
  pid_t owner_ = getpid();
  std::recursive_mutex mutex_;
  std::unique_ptr<Runtime> runtime_;
};

/// Memory of any size, as pages that are all full but for the last.
struct GpuBuffer : Buffer {
  GpuBuffer() = default;
  GpuBuffer(const GpuBuffer&) = delete;
  GpuBuffer& operator=(const GpuBuffer&) = delete;
  ~GpuBuffer();

  std::vector<Page> pages;
  /// Indices that came from the host and have not changed, so that checking them needs no wait.
  std::vector<std::byte> sent;
};

inline GpuBuffer& buffer_of(const Array& array) { return static_cast<GpuBuffer&>(*array.buffer); }
inline Gpu& gpu_of(const Array& array) { return static_cast<Gpu&>(*array.buffer->backend); }

}  // namespace nybble::webgpu
