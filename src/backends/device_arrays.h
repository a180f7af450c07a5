#pragma once

#include <optional>
#include <span>
#include <vector>

#include "backends/backend.h"
#include "backends/segments.h"

// What the kernels of every GPU do with arrays: make them, view them, and fetch them.
namespace nybble {

inline Backend& backend_of(const Array& array) { return *array.buffer->backend; }

inline const Array* address_of(const std::optional<Array>& part) { return part ? &*part : nullptr; }

/// An uninitialized, contiguous array on the device of `beside`. It may be dropped as soon as the
/// kernels that use it have been queued.
Array scratch(const Array& beside, const Shape& shape, DType dtype);

/// A view of the stored values or codes of contiguous `array`, as a vector of uint8.
Array bytes_of(const Array& array);

/// `array` in the one integer dtype of its size, through which bits move as they are.
Array as_bits(Array array);

/// A contiguous array as rows along its last axis.
Array as_matrix(const Array& x);

/// Positions [first, end) along an axis of a plain array.
Array sliced(Array array, Index axis, Index first, Index end);

/// A plain array with its last two axes swapped.
Array transposed(Array matrices);

/// `x` itself if it is plain, and otherwise its values as float32.
Array plain_values(const Array& x);

/// A contiguous copy on the CPU of an array in any layout. A packed one arrives unpacked.
Array to_host(const Array& array);

/// Copies `to.bytes()` bytes from the host into contiguous `to`.
void send(const void* from, const Array& to);

/// Runs the CPU's kernel on copies of the inputs, and sends its outputs back.
void run_on_host(const Primitive& primitive, Arrays in, Arrays out);

/// `read_segments`, of operands on a device.
std::vector<Segment> fetch_segments(const Array* indices, const Array& counts, Index experts,
                                    Index rows);

/// How a kernel reports bad input: it stores 1 in `flag()`.
class Fault {
 public:
  /// A kernel that cannot fail has no flag, and nothing waits for it.
  explicit Fault(const Array& beside, bool can_fail = true);

  /// int32 [1], or null.
  const Array* flag() const { return address_of(flag_); }
  /// Waits for the device.
  bool was_reported() const;
  /// If there was a report, lets the CPU's kernel word the error.
  void raise(const Primitive& primitive, Arrays in, Arrays out) const;

 private:
  std::optional<Array> flag_;
};

}  // namespace nybble
