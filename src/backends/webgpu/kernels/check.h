#pragma once

#include <optional>

#include "backends/webgpu/arrays.h"

namespace nybble::webgpu {

/// A Fault for a kernel that only some formats make fail. The others never wait for the device.
class Check {
 public:
  Check(const Array& beside, bool can_fail) {
    if (can_fail) fault_.emplace(beside);
  }

  /// Null, so that reports go nowhere, unless it can fail.
  const Array* fault() const { return fault_ ? fault_->array() : nullptr; }

  /// If there was a report, lets the CPU's kernel word the error.
  void raise(const Primitive& primitive, Arrays in, Arrays out) const {
    if (fault_ && fault_->was_reported()) run_on_host(primitive, in, out);
  }

 private:
  std::optional<Fault> fault_;
};

}  // namespace nybble::webgpu
