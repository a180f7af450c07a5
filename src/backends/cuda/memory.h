#pragma once

#include "backends/array.h"
#include "backends/cuda/driver.h"

// What kernels need of the back end.
namespace nybble::cuda {

struct DeviceBuffer : Buffer {
  std::byte* address = nullptr;
};

/// The device's address of an array's first element.
template <class T = std::byte>
T* device_data(const Array& array) {
  return reinterpret_cast<T*>(static_cast<const DeviceBuffer&>(*array.buffer).address +
                              array.offset);
}

/// Null for an absent array.
template <class T = std::byte>
T* device_data(const Array* array) {
  return array != nullptr ? device_data<T>(*array) : nullptr;
}

/// That of the GPU whose `run` the calling thread is in.
driver::Stream& current_stream();

/// `array` is contiguous.
inline void fill_with_zeros(const Array& array) {
  if (array.size() > 0) driver::zero(current_stream(), device_data(array), array.bytes());
}

}  // namespace nybble::cuda
