#include <array>
#include <utility>

#include "backends/cpu/panels.h"
#include "backends/cpu/run.h"
#include "core/host_memory.h"
#include "core/isa.h"
#include "core/message.h"
#include "core/processor.h"
#include "nybble/device.h"
#include "nybble/error.h"

namespace nybble {
namespace {

constinit thread_local std::uint64_t allocations = 0;

struct OwnedBuffer : Buffer {
  explicit OwnedBuffer(Index size) {
    if (size > std::ssize(small)) large = HostMemory(size);
    data = size > std::ssize(small) ? large.data() : small.data();
  }

  HostMemory large;
  alignas(16) std::array<std::byte, 64> small;  // Saves scalars an allocation.
};

struct BorrowedBuffer : Buffer {
  BorrowedBuffer() = default;
  BorrowedBuffer(const BorrowedBuffer&) = delete;
  BorrowedBuffer& operator=(const BorrowedBuffer&) = delete;
  ~BorrowedBuffer() {
    if (deleter) deleter();
  }

  std::function<void()> deleter;
};

class CpuBackend final : public Backend {
 public:
  std::string_view name() const override { return "cpu"; }

  std::string description() const override {
    return message(processor_name(), ", ", nybble::name(active_isa()), " kernels, ", threads(),
                   threads() == 1 ? " thread" : " threads");
  }

  std::shared_ptr<Buffer> allocate(Index bytes) override {
    auto buffer = std::make_shared<OwnedBuffer>(bytes);
    buffer->backend = this;
    buffer->bytes = bytes;
    ++allocations;
    return buffer;
  }

  std::shared_ptr<Buffer> borrow(void* address, std::function<void()> deleter) override {
    std::shared_ptr<BorrowedBuffer> buffer;
    try {
      buffer = std::make_shared<BorrowedBuffer>();
    } catch (...) {
      if (deleter) deleter();
      throw;
    }
    buffer->deleter = std::move(deleter);
    buffer->backend = this;
    buffer->data = static_cast<std::byte*>(address);
    buffer->borrowed = true;
    return buffer;
  }

  std::byte* address(const Buffer& buffer) const override { return buffer.data; }

  bool decodes(const FormatSpec& /*format*/) const override { return true; }

  Index packed_bytes(const Array& matrix) const override {
    return cpu::weight_kernels(matrix) != nullptr ? cpu::Panels(matrix).bytes() : matrix.bytes();
  }

  bool has_integer_product(const Array& weight) const override {
    const cpu::WeightKernels* fast = cpu::weight_kernels(weight);
    return fast != nullptr && fast->integer.expand != nullptr;
  }

  void run(const Primitive& primitive, Arrays inputs, Arrays outputs) override {
    const auto launch = [&](const auto& params) {
      if constexpr (requires { cpu::run(params, inputs, outputs); }) {
        cpu::run(params, inputs, outputs);
      } else {
        throw DeviceError(message("cpu: no kernel for primitive ", primitive.index()));
      }
    };
    std::visit(launch, primitive);
  }
};

}  // namespace

Backend& cpu_backend() {
  static auto* const backend = new CpuBackend;  // Never destroyed: static tensors outlive main.
  return *backend;
}

std::uint64_t cpu_allocations() { return allocations; }

}  // namespace nybble
