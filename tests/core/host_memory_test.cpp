#include "core/host_memory.h"

#include <algorithm>
#include <atomic>
#include <thread>

#include "nybble/nybble.h"
#include "support/data.h"
#include "support/errors.h"

// Without this, AddressSanitizer aborts on an allocation that it cannot make.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" const char* __asan_default_options() { return "allocator_may_return_null=1"; }

namespace nybble::testing {
namespace {

TEST(HostMemory, IsAlignedAndWritableAtEverySize) {
  for (const Index bytes : {0, 1, 65471, 65472, 65473, (32 << 20) - 64, 32 << 20}) {
    const HostMemory memory(bytes);
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(memory.data()) % 64, 0U) << bytes;
    std::fill_n(memory.data<char>(), bytes, 'x');
  }
}

TEST(HostMemory, TooMuchIsAnError) {
  EXPECT_ERROR(HostMemory(Index{1} << 60), MemoryError, "1152921504606846976 bytes");
}

// One row of 2^61 bytes and a cache line. A whole tile of them would overflow the count.
TEST(HostMemory, TooMuchScratchSpaceIsAnError) {
  const Tensor row = broadcast_to(filled({1, 1}, 1, DType::kFloat64), {1, Index{1} << 58});
  EXPECT_ERROR(matmul(row, transpose(row)), MemoryError, "allocate 2305843009213694016 bytes");
}

TEST(HostMemory, RecyclingNeverGivesOneBlockTwoOwners) {
  std::atomic<int> damaged = 0;
  std::vector<std::thread> owners(4);
  for (std::size_t id = 0; id < owners.size(); ++id) {
    owners[id] = std::thread([&damaged, id] {
      RandomData random(id);
      struct {
        HostMemory memory;
        Index words = 0;
        Index mark = 0;
      } held[12];
      for (Index round = 0; round < 3000; ++round) {
        auto& [memory, words, mark] = held[random.integer(0, std::ssize(held) - 1)];
        if (words > 0 &&
            (*memory.data<Index>() != mark || memory.data<Index>()[words - 1] != mark)) {
          ++damaged;
        }
        words = (Index{8192} << random.integer(0, 3)) + random.integer(0, 500);
        mark = round * 4 + static_cast<Index>(id);
        memory = HostMemory(words * 8);
        *memory.data<Index>() = memory.data<Index>()[words - 1] = mark;
      }
    });
  }
  for (std::thread& owner : owners) owner.join();
  EXPECT_EQ(damaged, 0);
}

}  // namespace
}  // namespace nybble::testing
