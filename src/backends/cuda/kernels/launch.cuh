#pragma once

#include <bit>

#include "core/message.h"
#include "hardware.cuh"
#include "nybble/error.h"

// Starting kernels, and what their threads do together.
//
// A kernel is a struct of its operands, with `kThreads` in a block, the `kBlocksTogether` that a
// multiprocessor should have registers for, a type `Shared` for a block's shared memory, and
// `__device__ void operator()(Shared&) const`.
namespace nybble::cuda {

/// The most that every supported GPU gives one block.
inline constexpr std::size_t kMostSharedBytes = 99 << 10;

template <class Kernel>
void launch(Index blocks, const Kernel& kernel) {
  static_assert(sizeof(typename Kernel::Shared) <= kMostSharedBytes);
  if (blocks > INT32_MAX) {
    throw DeviceError(message("cuda: the work needs ", blocks, " blocks of threads; the most is ",
                              INT32_MAX, ", so split the operands"));
  }
  if (blocks > 0) start_kernel(static_cast<unsigned>(blocks), kernel);
}

template <class Body>
struct Each {
  static constexpr int kThreads = 256;
  static constexpr int kBlocksTogether = 1;
  struct Shared {};

  __device__ void operator()(Shared& /*shared*/) const {
    if (const Index i = block_index() * kThreads + thread_index(); i < count) body(i);
  }

  Index count;
  Body body;
};

/// Gives a thread to each `body(i)` below `count`. Neighbours are lanes of a warp.
template <class Body>
void launch_each(Index count, const Body& body) {
  launch(ceil_div(count, Each<Body>::kThreads), Each<Body>{count, body});
}

__device__ inline int lane_index() { return thread_index() % kWarp; }
__device__ inline int warp_index() { return thread_index() / kWarp; }

/// The whole warp must call it.
template <class T>
__device__ T value_of_lane(const T& value, int lane) {
  auto words = std::bit_cast<Words<sizeof(T) / 4>>(value);
#pragma unroll
  for (std::uint32_t& word : words) word = word_of_lane(word, lane);
  return std::bit_cast<T>(words);
}

struct Plus {
  template <class T>
  __device__ T operator()(T a, T b) const {
    return a + b;
  }
};

/// Ignores NaN.
struct Larger {
  template <class T>
  __device__ T operator()(T a, T b) const {
    return b > a || a != a ? b : a;  // NOLINT(misc-redundant-expression)
  }
};

/// Combines the values of `team` neighbouring lanes, a power of two, and gives each the result. The
/// whole warp must call it.
template <class T, class Combine>
__device__ T across_team(T value, int team, Combine combine) {
  for (int distance = 1; distance < team; distance *= 2)
    value = combine(value, value_of_lane(value, lane_index() ^ distance));
  return value;
}

/// The same for all threads of a block.
template <class Combine, std::size_t kWarps>
__device__ float across_block(float value, float (&shared)[kWarps], Combine combine) {
  value = across_team(value, kWarp, combine);
  sync_block();  // The last result has been read.
  if (lane_index() == 0) shared[warp_index()] = value;
  sync_block();
  value = shared[0];
#pragma unroll
  for (std::size_t warp = 1; warp < kWarps; ++warp) value = combine(value, shared[warp]);
  return value;
}

// Whole values move in instructions of 16 bytes, or else of their own size.
template <class T>
struct alignas(sizeof(T) < 16 ? sizeof(T) : 16) Aligned {
  T value;
};

template <class T>
__device__ bool is_aligned_for(const void* at) {
  return reinterpret_cast<std::uintptr_t>(at) % alignof(Aligned<T>) == 0;
}

template <class T>
__device__ T load_aligned(const void* at) {
  const Aligned<T> loaded = *static_cast<const Aligned<T>*>(at);
  return loaded.value;
}

template <class T>
__device__ void store_aligned(void* at, const T& value) {
  *static_cast<Aligned<T>*>(at) = {value};
}

}  // namespace nybble::cuda
