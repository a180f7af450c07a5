#include "backends/webgpu/gpu.h"

#include <algorithm>

#include "backends/webgpu/kernels/attention.h"
#include "backends/webgpu/kernels/elementwise.h"
#include "backends/webgpu/kernels/formats.h"
#include "backends/webgpu/kernels/gguf_types.h"
#include "backends/webgpu/kernels/indexing.h"
#include "backends/webgpu/kernels/movement.h"
#include "backends/webgpu/kernels/packing.h"
#include "backends/webgpu/kernels/products.h"
#include "backends/webgpu/kernels/rowwise.h"
#include "core/message.h"
#include "nybble/error.h"

namespace nybble::webgpu {

// A software driver runs on the host's own cores, so waiting for it costs nothing. It also compiles
// on its own thread, which must not be left running when the program exits.
Runtime::Runtime(const Adapter& adapter, const Limits& limits)
    : connection(adapter.handle, limits), commands(connection, /*is_inline=*/adapter.is_software) {}

Gpu::Access::Access(Gpu& gpu) {
  if (gpu.is_forked()) {
    throw DeviceError(message(gpu.name_, ": a device does not survive fork; use the cpu in the ",
                              "child, or start it with spawn"));
  }
  lock_ = std::unique_lock(gpu.mutex_);
  if (!gpu.runtime_) gpu.runtime_ = std::make_unique<Runtime>(gpu.adapter_, gpu.limits_);
  runtime_ = gpu.runtime_.get();
  runtime_->connection.check("running");
}

GpuBuffer::~GpuBuffer() {
  auto& gpu = static_cast<Gpu&>(*backend);
  if (gpu.is_forked()) {
    new (&pages) std::vector<Page>;  // They are the parent's to release.
    return;
  }
  const std::scoped_lock lock(gpu.mutex_);
  for (Page& page : pages) gpu.runtime_->pool.give(std::move(page));
}

std::shared_ptr<Buffer> Gpu::allocate(Index bytes) {
  const Access runtime(*this);
  const Limits& limits = runtime->connection.limits();
  // Asking the driver would fill the device's memory first, for more than a kernel could bind.
  if (const Index most = limits.bindings * limits.page_bytes; bytes > most) {
    throw MemoryError(
        message(name_, ": cannot allocate ", bytes, " bytes at once; the most is ", most));
  }
  auto buffer = std::make_shared<GpuBuffer>();
  buffer->backend = this;
  buffer->bytes = bytes;
  buffer->pages.reserve(static_cast<std::size_t>(ceil_div(bytes, limits.page_bytes)));
  try {
    for (Index left = bytes; left > 0; left -= limits.page_bytes)
      buffer->pages.push_back(runtime->pool.take(std::min(left, limits.page_bytes)));
  } catch (const MemoryError&) {
    buffer.reset();
    runtime->pool.release_idle();
    throw MemoryError(message(name_, ": out of device memory: cannot allocate ", bytes,
                              " bytes beside the ", runtime->pool.held_bytes(), " in use"));
  }
  return buffer;
}

bool Gpu::decodes(const FormatSpec& format) const {
  return format.family != Family::kGguf ||
         std::ranges::count(kGgufTypes, format.name, &GgufType::name) > 0;
}

Index Gpu::packed_bytes(const Array& matrix) const { return webgpu::packed_bytes(matrix); }

bool Gpu::has_integer_product(const Array& weight) const {
  return webgpu::has_integer_product(weight);
}

bool Gpu::supports(const Primitive& primitive, DType dtype) const {
  const auto has_kernel = [](const auto& params) {
    return requires(Arrays arrays) { webgpu::run(params, arrays, arrays); };
  };
  return std::visit(has_kernel, primitive) && Backend::supports(primitive, dtype);
}

void Gpu::run(const Primitive& primitive, Arrays inputs, Arrays outputs) {
  const Access runtime(*this);
  const auto launch = [&](const auto& params) {
    if constexpr (requires { webgpu::run(params, inputs, outputs); }) {
      webgpu::run(params, inputs, outputs);
    } else {
      throw DeviceError(message(name_, ": no kernel for primitive ", primitive.index()));
    }
  };
  std::visit(launch, primitive);
}

std::uint64_t Gpu::mark() {
  if (is_forked()) return 0;
  const std::scoped_lock lock(mutex_);
  return runtime_ ? runtime_->commands.mark() : 0;
}

bool Gpu::reach(std::uint64_t mark, bool wait) { return Access(*this)->commands.reach(mark, wait); }

}  // namespace nybble::webgpu
