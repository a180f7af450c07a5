#pragma once

#include <array>
#include <cstddef>

#include "backends/cuda/driver.h"

namespace nybble::cuda {

/// Moves bytes through a ring of pinned memory, so that the host fills one slab while the device
/// reads another.
class Staging {
 public:
  explicit Staging(driver::Stream& stream);

  /// Returns once it has read `from`, which may be before the device has the bytes.
  void upload(std::byte* to, const std::byte* from, Index bytes);
  /// Waits for the device.
  void download(std::byte* to, const std::byte* from, Index bytes);

 private:
  static constexpr Index kSlabBytes = Index{4} << 20;
  static constexpr int kSlabs = 4;

  // Pinned memory that no queued copy uses.
  std::byte* take(Index bytes);

  driver::Stream* stream_;
  std::byte* memory_;
  std::array<driver::Event*, kSlabs> last_uses_{};
  int slab_ = 0;
  Index used_ = 0;
};

}  // namespace nybble::cuda
