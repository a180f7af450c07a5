#pragma once

#include <functional>

#include "backends/cuda/memory.h"
#include "core/half.h"
#include "cuda/emulator/threads.h"
#include "formats/elements.h"

// Stands for src/backends/cuda/nvidia/hardware.cuh, which says what each of these does.

// NOLINTBEGIN(readability-identifier-naming)
#define __device__
#define __host__
// NOLINTEND(readability-identifier-naming)

namespace nybble::cuda {

inline int thread_index() { return emulator::place.thread; }
inline Index block_index() { return emulator::place.block; }

inline void sync_block() { emulator::meet_block(false); }
inline bool any_in_block(bool condition) { return emulator::meet_block(condition); }

std::uint32_t word_of_lane(std::uint32_t word, int lane);

inline void atomic_max(std::int32_t* at, std::int32_t value) { *at = at_least(*at, value); }

inline std::int32_t dot_bytes(std::uint32_t a, std::uint32_t b, std::int32_t sum) {
  for (int bit = 0; bit < 32; bit += 8)
    sum += static_cast<std::int8_t>(a >> bit) * static_cast<std::int8_t>(b >> bit);
  return sum;
}

inline std::uint32_t pick_bytes(std::uint32_t low, std::uint32_t high, std::uint32_t choice) {
  if ((choice & 0x8888) != 0) emulator::fault("pick_bytes got a nibble above 7");
  const std::uint64_t bytes = std::uint64_t{high} << 32 | low;
  std::uint32_t picked = 0;
  for (int i = 0; i < 4; ++i) picked |= (bytes >> 8 * (choice >> 4 * i & 7) & 0xFF) << 8 * i;
  return picked;
}

inline std::uint32_t shifted_pair(std::uint32_t low, std::uint32_t high, int shift) {
  return static_cast<std::uint32_t>((std::uint64_t{high} << 32 | low) >> (shift & 31));
}

inline float widen(Float16 value) { return static_cast<float>(value); }
inline Float16 to_float16(float value) { return Float16(value); }

using emulator::end_copy_group;
using emulator::start_copy;
template <int kPending>
void await_copies() {
  emulator::await_copies(kPending);
}

LeftFragment load_fragment(const void* piece);

void mma_float16(const LeftFragment& a, const RightFragment& b, SumFragment<float>& sums);
void mma_bfloat16(const LeftFragment& a, const RightFragment& b, SumFragment<float>& sums);
void mma_int8(const LeftFragment& a, const RightFragment& b, SumFragment<std::int32_t>& sums);
void mma_int8_piece(const Words<2>& a, std::uint32_t b, SumFragment<std::int32_t>& sums);

template <Element kLeft, Element kRight>
void mma_fp8(const LeftFragment& a, const RightFragment& b, SumFragment<float>& sums);

namespace emulator {
void enqueue(driver::Stream& stream, std::function<void()> work);
}

template <class Kernel>
int architecture_of() {
  return 90;
}

template <class Kernel>
void start_kernel(unsigned blocks, const Kernel& kernel) {
  using Shared = typename Kernel::Shared;
  static_assert(sizeof(Kernel) <= 4096, "The most that a kernel's operands may take.");
  emulator::enqueue(current_stream(), [=] {
    emulator::run_grid(blocks, Kernel::kThreads, sizeof(Shared),
                       [&](std::byte* shared) { kernel(*reinterpret_cast<Shared*>(shared)); });
  });
}

}  // namespace nybble::cuda
