#pragma once

#include <cstddef>
#include <utility>

#include "core/integers.h"

namespace nybble {

/// Uninitialized memory on a cache line's boundary.
///
/// Large blocks are recycled, up to a fixed total: a model asks for the same sizes layer after
/// layer, and fresh pages from the system cost more than the arithmetic done on them.
class HostMemory {
 public:
  HostMemory() = default;
  /// @throws MemoryError if the system has not that much.
  explicit HostMemory(Index bytes);
  HostMemory(HostMemory&& other) noexcept { *this = std::move(other); }
  HostMemory& operator=(HostMemory&& other) noexcept {
    std::swap(block_, other.block_);
    std::swap(data_, other.data_);
    std::swap(capacity_, other.capacity_);
    return *this;
  }
  HostMemory(const HostMemory&) = delete;
  HostMemory& operator=(const HostMemory&) = delete;
  ~HostMemory() {
    if (block_ != nullptr) release();
  }

  template <class T = std::byte>
  T* data() const {
    return static_cast<T*>(data_);
  }

 private:
  void release() noexcept;

  void* block_ = nullptr;
  void* data_ = nullptr;
  Index capacity_ = 0;
};

/// Lets the system drop the whole pages of a mapped file that lie inside the range. They are read
/// from the file again if they are used.
void release_file_pages(const void* start, Index bytes);

}  // namespace nybble
