#include "core/guard_pages.h"

#include <unistd.h>

#include <algorithm>
#include <array>

#include <gtest/gtest.h>

namespace nybble::testing {
namespace {

// The system refuses to copy from a page that would fault.
bool is_readable(const char* address) {
  std::array<int, 2> ends{};
  EXPECT_EQ(pipe(ends.data()), 0);
  const bool copied = write(ends[1], address, 1) == 1;
  for (const int end : ends) close(end);
  return copied;
}

TEST(GuardPages, TouchOneEndOfEachBlockAndBothInTurn) {
  constexpr Index kBytes = 100;
  int before = 0;
  int after = 0;
  for (int i = 0; i < 16; ++i) {
    const GuardedBlock block = map_guarded(kBytes);
    char* data = static_cast<char*>(block.data);
    std::fill_n(data, kBytes, 'x');
    before += is_readable(data - 1) ? 0 : 1;
    after += is_readable(data + kBytes) ? 0 : 1;
    unmap_guarded(block.mapping, block.mapped_bytes);
  }
  EXPECT_EQ(before + after, 16);
  EXPECT_GE(std::min(before, after), 7);
}

}  // namespace
}  // namespace nybble::testing
