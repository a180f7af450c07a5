// That the emulator shows the faults that it is there to show.

#include <cstdlib>

#include "hardware.cuh"
#include "support/errors.h"

namespace nybble::cuda {
namespace {

template <class Body>
void run_two_warps(const Body& body) {
  emulator::run_grid(1, 2 * kWarp, 64,
                     [&](std::byte* shared) { body(reinterpret_cast<int*>(shared)); });
}

TEST(CudaEmulator, AMissingBarrierShowsInOneOrder) {
  for (const bool has_barrier : {false, true}) {
    int seen = 0;
    run_two_warps([&](int* shared) {
      if (thread_index() == 0) *shared = 7;
      if (has_barrier) sync_block();
      if (thread_index() == kWarp) seen = *shared;
    });
    EXPECT_EQ(seen, has_barrier || std::getenv("NYBBLE_CUDA_REVERSED") == nullptr ? 7 : -1);
  }
}

TEST(CudaEmulator, ThreadsThatDoNotMeetAreAnError) {
  const auto at_a_barrier = [](int* /*shared*/) {
    if (thread_index() != 40) sync_block();
  };
  const auto in_a_warp = [](int* /*shared*/) {
    if (thread_index() != 40) word_of_lane(0, 0);
  };
  EXPECT_ERROR(run_two_warps(at_a_barrier), DeviceError, "some threads of a block");
  EXPECT_ERROR(run_two_warps(in_a_warp), DeviceError, "some lanes of a warp");
}

TEST(CudaEmulator, ACopyArrivesOnlyOnceItIsAwaited) {
  alignas(16) const int source[4] = {1, 2, 3, 4};
  run_two_warps([&](int* shared) {
    if (thread_index() != 0) return;
    start_copy(shared, source, 8);
    end_copy_group();
    await_copies<1>();
    EXPECT_EQ(shared[1], -1);
    await_copies<0>();
    EXPECT_THAT(std::vector(shared, shared + 4), ::testing::ElementsAre(1, 2, 0, 0));
  });
}

}  // namespace
}  // namespace nybble::cuda
