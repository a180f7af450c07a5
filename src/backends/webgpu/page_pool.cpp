#include "backends/webgpu/page_pool.h"

#include <algorithm>
#include <bit>
#include <new>

#include "core/message.h"
#include "nybble/error.h"

namespace nybble::webgpu {
namespace {

constexpr Index kLeastBytes = 256;
// Uploads are mostly this small, and one to a page of the open batch would have to submit it.
constexpr Index kSmallBytes = 4096;
constexpr Index kMostIdleBytes = Index{1} << 30;

// Sixteen sizes to each power of two, which wastes 3% on average.
Index size_class(Index bytes) {
  const auto power = static_cast<Index>(std::bit_floor(static_cast<std::uint64_t>(bytes)));
  return round_up(std::max<Index>(bytes, 1), std::max(power / 16, kLeastBytes));
}

}  // namespace

Page PagePool::take(Index bytes) {
  bytes = size_class(bytes);
  std::deque<Page>& kept = idle_[bytes];
  if (!kept.empty() && (bytes > kSmallBytes || !commands_->is_pending(kept.front()))) {
    Page page = std::move(kept.front());
    kept.pop_front();
    idle_bytes_ -= bytes;
    return page;
  }
  if (idle_bytes_ > kMostIdleBytes) release_idle();
  try {
    return make(bytes);
  } catch (const MemoryError&) {
    // The driver frees a page only once the commands that use it have run.
    release_idle();
    commands_->reach(commands_->mark(), /*wait=*/true);
    return make(bytes);
  }
}

Page PagePool::make(Index bytes) {
  if (const Index limit = connection_->limits().memory_bytes; bytes > limit - held_bytes_) {
    throw MemoryError(message("webgpu: out of device memory: ", held_bytes_, " of ", limit,
                              " bytes are in use, and ", bytes, " more were asked for"));
  }
  Page page{connection_->create_buffer(
                bytes, WGPUBufferUsage_Storage | WGPUBufferUsage_CopySrc | WGPUBufferUsage_CopyDst),
            bytes};
  held_bytes_ += bytes;
  ++pages_made_;
  return page;
}

void PagePool::give(Page page) noexcept {
  const Index bytes = page.bytes;
  try {
    std::deque<Page>& kept = idle_[bytes];
    if (commands_->is_pending(page)) {
      kept.push_back(std::move(page));
    } else {
      kept.push_front(std::move(page));
    }
    idle_bytes_ += bytes;
  } catch (const std::bad_alloc&) {
    held_bytes_ -= bytes;  // It goes back to the driver.
  }
}

void PagePool::release_idle() {
  idle_.clear();
  held_bytes_ -= idle_bytes_;
  idle_bytes_ = 0;
}

}  // namespace nybble::webgpu
