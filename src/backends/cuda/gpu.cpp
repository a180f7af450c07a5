#include "backends/cuda/gpu.h"

#include <algorithm>
#include <atomic>
#include <exception>
#include <utility>

#include "backends/cuda/kernels/run.h"
#include "backends/cuda/memory.h"
#include "core/message.h"
#include "nybble/error.h"

namespace nybble::cuda {
namespace {

constinit thread_local driver::Stream* stream_in_use = nullptr;

// Stands for a mark whose event could not be made.
constexpr std::uint64_t kEverything = UINT64_MAX;

// For what may not throw. The driver fails there only on a device that is lost, which the next call
// reports, or in the child of a fork, or while the program exits. The host may be out of memory.
template <class Body>
void if_possible(const Body& body) noexcept {
  try {
    body();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
  }
}

}  // namespace

driver::Stream& current_stream() { return *stream_in_use; }

Gpu::Use::Use(Gpu& gpu) {
  if (getpid() != gpu.owner_) {
    throw DeviceError(message(gpu.name_, ": a device does not survive fork; use the cpu in the ",
                              "child, or start it with spawn"));
  }
  lock_ = std::unique_lock(gpu.mutex_);
  card_before_ = driver::select(gpu.card_.ordinal);
  if (gpu.stream_ == nullptr) {
    try {
      gpu.has_fp8_ = has_fp8_instructions();
      gpu.stream_ = driver::make_stream(gpu.card_.ordinal);
    } catch (...) {
      if_possible([this] { driver::restore(card_before_); });
      throw;
    }
  }
  stream_before_ = std::exchange(stream_in_use, gpu.stream_);
}

Gpu::Use::~Use() {
  stream_in_use = stream_before_;
  if_possible([this] { driver::restore(card_before_); });
}

struct Gpu::Memory : DeviceBuffer {
  explicit Memory(Gpu& gpu) { backend = &gpu; }
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;
  ~Memory() {
    if_possible([this] {
      if (address == nullptr) return;
      const Use use(static_cast<Gpu&>(*backend));
      // The other library knows nothing of our queued kernels, nor do we of its streams.
      if (borrowed || is_lent) driver::synchronize_card();
      if (!borrowed) driver::release(current_stream(), address);
    });
    if (deleter) deleter();
  }

  std::function<void()> deleter;
  mutable std::atomic<bool> is_lent = false;
};

Gpu::Gpu(driver::Card card)
    : card_(std::move(card)),
      name_(card_.ordinal == 0 ? "cuda" : message("cuda:", card_.ordinal)) {}

std::string Gpu::description() const {
  return message(card_.name, ", sm_", card_.capability, ", ", card_.bytes >> 30, " GiB");
}

std::shared_ptr<Buffer> Gpu::allocate(Index bytes) {
  const Use use(*this);
  auto buffer = std::make_shared<Memory>(*this);
  buffer->bytes = bytes;
  if (bytes == 0) return buffer;
  if (bytes <= card_.bytes) {
    const Index size = round_up(bytes, 4);  // Kernels read codes as whole words.
    buffer->address = driver::allocate(*stream_, size);
    if (buffer->address == nullptr) {
      driver::synchronize(*stream_);
      driver::trim(*stream_);
      buffer->address = driver::allocate(*stream_, size);
    }
  }
  if (buffer->address == nullptr) {
    throw MemoryError(message(name_, ": out of device memory: cannot allocate ", bytes,
                              " bytes of its ", card_.bytes));
  }
  return buffer;
}

std::shared_ptr<Buffer> Gpu::borrow(void* address, std::function<void()> deleter) {
  auto buffer = std::make_shared<Memory>(*this);
  buffer->borrowed = true;
  buffer->deleter = std::move(deleter);
  const Use use(*this);
  if (address != nullptr && driver::owner_of(address) != card_.ordinal) {
    throw DeviceError(
        message("from_memory: address ", address, " is not in the memory of ", name_));
  }
  buffer->address = static_cast<std::byte*>(address);
  return buffer;
}

std::byte* Gpu::address(const Buffer& buffer) const {
  const auto& memory = static_cast<const Memory&>(buffer);
  memory.is_lent = true;
  return memory.address;
}

Index Gpu::packed_bytes(const Array& matrix) const { return cuda::packed_bytes(matrix); }

bool Gpu::has_integer_product(const Array& weight) const { return has_levels(weight); }

bool Gpu::multiplies_stored(const Array& x, const Array& weight) const {
  if (!x.is_plain()) return has_fp8_ && has_fp8_steps(x) && has_fp8_steps(weight);
  return weight.packed && !weight.quantized && x.dtype == weight.dtype && itemsize(x.dtype) == 2;
}

bool Gpu::decodes(const FormatSpec& format) const { return has_decoder(format); }

bool Gpu::supports(const Primitive& primitive, DType dtype) const {
  const auto has_kernel = [](const auto& params) {
    return requires(Arrays arrays) { cuda::run(params, arrays, arrays); };
  };
  const auto* attention = std::get_if<primitive::Attention>(&primitive);
  return std::visit(has_kernel, primitive) && Backend::supports(primitive, dtype) &&
         (attention == nullptr || attention->precision != Precision::kInt8);
}

void Gpu::run(const Primitive& primitive, Arrays inputs, Arrays outputs) {
  const Use use(*this);
  const auto launch = [&]<class Params>(const Params& params) {
    if constexpr (std::is_same_v<Params, primitive::Transfer>) {
      transfer(*inputs[0], *outputs[0]);
    } else if constexpr (requires { cuda::run(params, inputs, outputs); }) {
      cuda::run(params, inputs, outputs);
    } else {
      throw DeviceError(message(name_, ": no kernel for primitive ", primitive.index()));
    }
  };
  std::visit(launch, primitive);
  // The owner may change its memory as soon as a copy returns.
  if (std::holds_alternative<primitive::Copy>(primitive) &&
      (inputs[0]->buffer->borrowed || outputs[0]->buffer->borrowed)) {
    driver::synchronize(*stream_);
  }
}

void Gpu::transfer(const Array& from, const Array& to) {
  if (!staging_) staging_.emplace(*stream_);
  if (to.buffer->backend == this) {
    staging_->upload(device_data(to), from.data(), to.bytes());
  } else {
    staging_->download(to.data(), device_data(from), to.bytes());
  }
}

std::uint64_t Gpu::mark() {
  std::uint64_t mark = kEverything;
  if_possible([&] {
    const Use use(*this);
    for (; !marks_.empty() && driver::has_passed(*marks_.front()); ++first_mark_)
      marks_.pop_front();
    const std::shared_ptr<driver::Event> event(driver::make_event(), driver::destroy);
    driver::record(*event, *stream_);
    marks_.push_back(event);
    mark = first_mark_ + marks_.size() - 1;
  });
  return mark;
}

bool Gpu::reach(std::uint64_t mark, bool wait) {
  std::shared_ptr<driver::Event> event;
  {
    const Use use(*this);
    if (mark == kEverything) driver::synchronize(*stream_);
    if (mark == kEverything || mark < first_mark_) return true;
    event = marks_[mark - first_mark_];
  }
  // Other threads can go on queuing work meanwhile.
  if (wait) driver::wait(*event);
  return wait || driver::has_passed(*event);
}

}  // namespace nybble::cuda
