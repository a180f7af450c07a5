#pragma once

#include <optional>

#include "backends/device_arrays.h"

// Moving the bytes of arrays to and from the host.
namespace nybble::webgpu {

/// Copies the bytes of `from`, on the CPU, to `to`. Both are plain and contiguous.
void upload(const Array& from, const Array& to);
/// The reverse. It waits for the device, unless `is_known_to_host(from)`.
void download(const Array& from, const Array& to);

/// Whether `array` is a few indices that were uploaded and have not changed.
bool is_known_to_host(const Array& array);

/// The first of contiguous int64 `indices` that is outside [low, high) and is not `ignored`.
/// Waits for the device, unless they are known to the host.
std::optional<Index> first_outside(const Array& indices, Index low, Index high,
                                   std::optional<Index> ignored = std::nullopt);

}  // namespace nybble::webgpu
