#include "core/guard_pages.h"

#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <bit>
#include <cstdint>
#include <cstdlib>

namespace nybble {

bool uses_guard_pages() {
  static const bool kUses = std::getenv("NYBBLE_GUARD_PAGES") != nullptr;
  return kUses;
}

GuardedBlock map_guarded(Index bytes) {
  const Index page = sysconf(_SC_PAGESIZE);
  const Index usable = round_up(bytes, page);
  const Index total = usable + 2 * page;
  void* mapping = mmap(nullptr, total, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) return {};
  char* first = static_cast<char*>(mapping) + page;
  if (usable > 0 && mprotect(first, usable, PROT_READ | PROT_WRITE) != 0) {
    unmap_guarded(mapping, total);
    return {};
  }
  // The parity of a count's bits has no period, so no buffer of a loop always gets the same side.
  static std::atomic<std::uint32_t> count = 0;
  const bool at_end = std::popcount(count++) % 2 == 0;
  return {mapping, total, at_end ? first + usable - bytes : first};
}

void unmap_guarded(void* mapping, Index mapped_bytes) { munmap(mapping, mapped_bytes); }

}  // namespace nybble
