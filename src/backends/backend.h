#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "backends/array.h"
#include "backends/primitives.h"

namespace nybble {

class Queue;

/// A kernel's operands. An optional input that is absent is null.
using Arrays = std::span<const Array* const>;

/// One device: its memory and its kernels. Any thread may call any method.
class Backend {
 public:
  Backend() = default;
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  virtual ~Backend() = default;

  virtual std::string_view name() const = 0;
  virtual std::string description() const = 0;

  /// Whether it is a GPU that a driver imitates on the CPU.
  virtual bool is_software() const { return false; }
  /// Whether it has tensors of that dtype.
  virtual bool holds(DType /*dtype*/) const { return true; }

  /// @throws MemoryError
  virtual std::shared_ptr<Buffer> allocate(Index bytes) = 0;

  /// A buffer over the caller's memory on this device. `deleter`, if given, runs when the buffer is
  /// destroyed, or if this throws.
  /// @throws DeviceError if the device's memory has no addresses, or `address` is not in it.
  virtual std::shared_ptr<Buffer> borrow(void* address, std::function<void()> deleter);

  /// Where `buffer` starts, in the addresses that other libraries use for this device.
  /// @throws DeviceError if it has none.
  virtual std::byte* address(const Buffer& buffer) const;

  /// Whether it can hold tensors in that format.
  virtual bool decodes(const FormatSpec& format) const = 0;
  std::optional<std::string> why_unavailable(const FormatSpec& format) const;
  /// @throws DeviceError unless it can.
  void require_decoder(std::string_view op, const FormatSpec& format) const;

  /// Bytes that the values or codes of `matrix` take once packed.
  virtual Index packed_bytes(const Array& matrix) const = 0;

  /// Whether `linear` with this weight gains speed from int8 activations.
  virtual bool has_integer_product(const Array& weight) const = 0;

  /// Whether Linear with float activations takes `x` as it is stored, and not as float32.
  virtual bool multiplies_stored(const Array& /*x*/, const Array& /*weight*/) const {
    return false;
  }

  /// Whether Quantize can write the columnwise copy in the same pass over the values.
  virtual bool quantizes_both_ways() const { return false; }

  /// Whether `run` takes a primitive whose result has that dtype. Asked of ops that decompose.
  /// By default every fused kernel is there, for float32.
  virtual bool supports(const Primitive& primitive, DType dtype) const;

  /// Runs a primitive, writing into `outputs`. A device may finish later, in the order of the
  /// calls.
  /// @throws DeviceError if this device has no kernel for it.
  virtual void run(const Primitive& primitive, Arrays inputs, Arrays outputs) = 0;

  /// Names the work that `run` has been given so far.
  virtual std::uint64_t mark() { return 0; }
  /// Whether the device has finished the work up to `mark`, which it waits for if told to.
  /// @throws DeviceError
  virtual bool reach(std::uint64_t /*mark*/, bool /*wait*/) { return true; }

  /// What a Stream runs on. The default is a thread that calls `run`.
  /// @throws DeviceError
  virtual std::unique_ptr<Queue> make_queue();

  /// Bytes that the values or codes of `array` take on this device.
  Index stored_bytes(const Array& array) const {
    return array.packed ? packed_bytes(array) : array.bytes();
  }
};

/// The bytes of its buffer from the first that `array` uses up to the last.
std::pair<Index, Index> extent_of(const Array& array);

Backend& cpu_backend();

/// How many CPU buffers this thread has allocated.
std::uint64_t cpu_allocations();

/// The devices of one kind that this machine has, the best first.
struct Discovery {
  std::vector<Backend*> backends;
  std::string why_none;  ///< And what to do about it.
};

struct BackendKind {
  std::string_view name;  ///< That of its first device. The others are "name:1" and so on.
  /// Looks once, at the first call, so that a program that wants no GPU loads no driver.
  const Discovery& (*discover)();
};

/// The CPU first.
std::span<const BackendKind> backend_kinds();

}  // namespace nybble
