#include "backends/cuda/staging.h"

#include <algorithm>

namespace nybble::cuda {

Staging::Staging(driver::Stream& stream)
    : stream_(&stream), memory_(driver::allocate_pinned(kSlabs * kSlabBytes)) {
  std::ranges::generate(last_uses_, driver::make_event);
}

std::byte* Staging::take(Index bytes) {
  constexpr Index kAlignment = 64;
  if (used_ + bytes > kSlabBytes) {
    driver::record(*last_uses_[slab_], *stream_);
    slab_ = (slab_ + 1) % kSlabs;
    driver::wait(*last_uses_[slab_]);
    used_ = 0;
  }
  std::byte* memory = memory_ + slab_ * kSlabBytes + used_;
  used_ += round_up(bytes, kAlignment);
  return memory;
}

void Staging::upload(std::byte* to, const std::byte* from, Index bytes) {
  for (Index done = 0; done < bytes; done += kSlabBytes) {
    const Index size = std::min(kSlabBytes, bytes - done);
    std::byte* pinned = take(size);
    std::copy_n(from + done, size, pinned);
    driver::copy(*stream_, to + done, pinned, size);
  }
}

void Staging::download(std::byte* to, const std::byte* from, Index bytes) {
  for (Index done = 0; done < bytes; done += kSlabBytes) {
    const Index size = std::min(kSlabBytes, bytes - done);
    std::byte* pinned = take(size);
    driver::copy(*stream_, pinned, from + done, size);
    driver::synchronize(*stream_);
    std::copy_n(pinned, size, to + done);
  }
}

}  // namespace nybble::cuda
