#pragma once

#include <optional>

#include "backends/backend.h"

// Making arrays on a device, and moving their bytes to and from the host.
namespace nybble::webgpu {

/// An uninitialized, contiguous array on the device of `beside`. It may be dropped as soon as the
/// kernels that use it have been dispatched.
Array scratch(const Array& beside, const Shape& shape, DType dtype);

/// A view of the stored values or codes of contiguous `array`, as a vector of uint8.
Array bytes_of(const Array& array);

/// Copies the bytes of `from`, on the CPU, to `to`. Both are plain and contiguous.
void upload(const Array& from, const Array& to);
/// The reverse. It waits for the device, unless `is_known_to_host(from)`.
void download(const Array& from, const Array& to);

/// Whether `array` is a few indices that were uploaded and have not changed.
bool is_known_to_host(const Array& array);

/// A contiguous copy on the CPU of an array in any layout. A packed one arrives unpacked.
Array to_host(const Array& array);

/// Runs the CPU's kernel on copies of the inputs, and uploads its outputs.
void run_on_host(const Primitive& primitive, Arrays in, Arrays out);

/// How a kernel reports bad input: by `fault_store(0u, 1)`, where "fault" is an `atomic_output` of
/// `array()`.
class Fault {
 public:
  explicit Fault(const Array& beside);

  const Array* array() const { return &flag_; }
  /// Waits for the device.
  bool was_reported() const;

 private:
  Array flag_;
};

/// The first of contiguous int64 `indices` that is outside [low, high) and is not `ignored`.
/// Waits for the device, unless they are known to the host.
std::optional<Index> first_outside(const Array& indices, Index low, Index high,
                                   std::optional<Index> ignored = std::nullopt);

}  // namespace nybble::webgpu
