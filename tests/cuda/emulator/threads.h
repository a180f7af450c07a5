#pragma once

#include <cstddef>
#include <span>

#include "backends/cuda/kernels/fragments.h"
#include "core/function_ref.h"
#include "core/integers.h"

// Runs a GPU's threads on the CPU, as fibers.
//
// A warp runs as far as it can before the next one starts, so a missing barrier shows as a wrong
// result in one of the two orders: ascending, or descending if NYBBLE_CUDA_REVERSED is set.
namespace nybble::cuda::emulator {

struct Place {
  Index block;
  int thread;
};

/// That of the thread that is running.
inline constinit Place place{};

/// Runs `body(shared memory)` as each thread of each block. Shared memory starts as all ones.
/// @throws DeviceError if threads that must meet do not.
void run_grid(Index blocks, int threads, std::size_t shared_bytes,
              FunctionRef<void(std::byte*)> body);

/// Waits for all threads of the block, and says whether any had `condition`.
bool meet_block(bool condition);

/// An instruction of a whole warp, given each lane's operands.
using WarpStep = void (*)(std::span<void* const, kWarp> lanes);
/// Waits until all lanes have come with the same step, which is then run once.
void meet_warp(WarpStep step, void* operands);

/// Asynchronous copies. Each is made as late as it may be, and its target is all ones till then.
void start_copy(void* to, const void* from, int bytes);
void end_copy_group();
void await_copies(int pending_groups);

/// Makes the launch fail with a DeviceError that gives the reason.
void fault(const char* reason);

}  // namespace nybble::cuda::emulator
