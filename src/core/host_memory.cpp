#include "core/host_memory.h"

#include <sys/mman.h>
#include <unistd.h>

// GCC and clang announce AddressSanitizer in different ways.
#if defined(__SANITIZE_ADDRESS__)
#define NYBBLE_ASAN
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define NYBBLE_ASAN
#endif
#endif

#ifdef NYBBLE_ASAN
#include <sanitizer/asan_interface.h>
#endif

#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <cstdlib>
#include <memory>

#include "core/guard_pages.h"
#include "core/message.h"
#include "nybble/error.h"

namespace nybble {
namespace {

constexpr Index kCacheLine = 64;
constexpr Index kHugePage = Index{2} << 20;
constexpr Index kSmallestRecycled = Index{64} << 10;
#ifdef NYBBLE_ASAN
constexpr Index kMostRecycled = 0;  // Recycling would hide overruns and uses after free.
#else
constexpr Index kMostRecycled = Index{32} << 20;
#endif

// Freed blocks, each with its capacity in its first bytes. A slot changes hands by one atomic
// exchange, so there is no lock for a fork to leave held.
class Recycler {
 public:
  void* take(Index capacity) {
    for (Slot& slot : slots_) {
      if (slot.capacity.load(std::memory_order_relaxed) != capacity) continue;
      void* block = slot.block.exchange(nullptr);
      if (block == nullptr) continue;
      held_ -= capacity_of(block);
      if (capacity_of(block) == capacity) return block;
      std::free(block);  // Another thread refilled the slot between the two reads.
    }
    return nullptr;
  }

  void give(void* block, Index capacity) {
    *static_cast<Index*>(block) = capacity;
    held_ += capacity;
    Slot* slot = &slots_[next_++ % slots_.size()];
    for (Slot& other : slots_) {
      if (other.block.load(std::memory_order_relaxed) == nullptr) slot = &other;
    }
    for (std::size_t i = 0; i < slots_.size() && held_ > kMostRecycled; ++i) {
      replace(slots_[next_++ % slots_.size()], nullptr);
    }
    slot->capacity.store(capacity, std::memory_order_relaxed);
    replace(*slot, block);
  }

 private:
  struct Slot {
    std::atomic<void*> block;
    std::atomic<Index> capacity;  // A hint only.
  };

  static Index capacity_of(const void* block) { return *static_cast<const Index*>(block); }

  void replace(Slot& slot, void* block) {
    if (void* old = slot.block.exchange(block)) {
      held_ -= capacity_of(old);
      std::free(old);
    }
  }

  std::array<Slot, 32> slots_{};
  std::atomic<Index> held_ = 0;
  std::atomic<std::size_t> next_ = 0;
};

constinit Recycler recycler;

bool is_recycled(Index capacity) {
  return capacity >= kSmallestRecycled && capacity <= kMostRecycled;
}

[[noreturn]] void fail_to_allocate(Index bytes) {
  throw MemoryError(message("cpu: cannot allocate ", bytes, " bytes"));
}

// Applies `advice` to the whole pages of size `page` inside the range.
void advise(const void* start, Index bytes, Index page, int advice) {
  void* first = const_cast<void*>(start);
  auto space = static_cast<std::size_t>(bytes);
  if (std::align(page, page, first, space) != nullptr) madvise(first, space / page * page, advice);
}

}  // namespace

HostMemory::HostMemory(Index bytes) : capacity_(bytes + kCacheLine) {
  if (uses_guard_pages()) [[unlikely]] {
    const GuardedBlock guarded = map_guarded(bytes);
    if (guarded.mapping == nullptr) fail_to_allocate(bytes);
    block_ = guarded.mapping;
    capacity_ = guarded.mapped_bytes;
    data_ = guarded.data;
    return;
  }
  if (is_recycled(capacity_)) {
    // Sizes within about 3% of each other share a class.
    const auto octave = static_cast<Index>(std::bit_floor(static_cast<std::uint64_t>(capacity_)));
    capacity_ = round_up(capacity_, octave / 32);
    block_ = recycler.take(capacity_);
  }
  if (block_ == nullptr) {
    // Aligning by hand is several times faster than glibc's aligned_alloc.
    block_ = std::malloc(static_cast<std::size_t>(capacity_));
    if (block_ == nullptr) fail_to_allocate(bytes);
#ifdef MADV_HUGEPAGE
    if (capacity_ >= kHugePage) advise(block_, capacity_, kHugePage, MADV_HUGEPAGE);
#endif
  }
  data_ = block_;
  auto space = static_cast<std::size_t>(capacity_);
  std::align(kCacheLine, static_cast<std::size_t>(bytes), data_, space);
#ifdef NYBBLE_ASAN
  ASAN_POISON_MEMORY_REGION(data() + bytes, space - bytes);  // The slack would hide overruns.
#endif
}

void HostMemory::release() noexcept {
  if (uses_guard_pages()) [[unlikely]] {
    unmap_guarded(block_, capacity_);
  } else if (is_recycled(capacity_)) {
    recycler.give(block_, capacity_);
  } else {
    std::free(block_);
  }
}

void release_file_pages(const void* start, Index bytes) {
  advise(start, bytes, sysconf(_SC_PAGESIZE), MADV_DONTNEED);
}

}  // namespace nybble
