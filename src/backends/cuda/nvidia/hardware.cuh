#pragma once

#include <cuda_fp16.h>

#include "backends/cuda/kernels/fragments.h"
#include "backends/cuda/memory.h"
#include "backends/cuda/nvidia/cudart.h"
#include "core/half.h"
#include "formats/elements.h"

// Every instruction that kernels use beyond plain C++. The tests' emulator has a file of the same
// name, with a model of each.
namespace nybble::cuda {

__device__ inline int thread_index() { return static_cast<int>(threadIdx.x); }
__device__ inline Index block_index() { return blockIdx.x; }

__device__ inline void sync_block() { __syncthreads(); }
/// Also a barrier.
__device__ inline bool any_in_block(bool condition) { return __syncthreads_or(condition) != 0; }

/// The word of another lane. The whole warp must call it.
__device__ inline std::uint32_t word_of_lane(std::uint32_t word, int lane) {
  return __shfl_sync(0xFFFF'FFFFU, word, lane);
}

__device__ inline void atomic_max(std::int32_t* at, std::int32_t value) { atomicMax(at, value); }

/// `sum` plus the products of four pairs of signed bytes.
__device__ inline std::int32_t dot_bytes(std::uint32_t a, std::uint32_t b, std::int32_t sum) {
  return __dp4a(static_cast<int>(a), static_cast<int>(b), sum);
}

/// Four of the eight bytes, named by the lowest four nibbles of `choice`, each below 8.
__device__ inline std::uint32_t pick_bytes(std::uint32_t low, std::uint32_t high,
                                           std::uint32_t choice) {
  return __byte_perm(low, high, choice);
}

/// 32 of the 64 bits, from bit `shift` on, which is below 32.
__device__ inline std::uint32_t shifted_pair(std::uint32_t low, std::uint32_t high, int shift) {
  return __funnelshift_r(low, high, shift);
}

/// The instruction alone would lose the sign of a NaN.
__device__ inline float widen(Float16 value) {
  const auto bits = __float_as_uint(__half2float(__ushort_as_half(value.bits)));
  return __uint_as_float(bits | (value.bits & 0x8000U) << 16);
}
__device__ inline Float16 to_float16(float value) {
  return std::bit_cast<Float16>(__half_as_ushort(__float2half_rn(value)));
}

__device__ inline std::uint32_t shared_address(const void* at) {
  return static_cast<std::uint32_t>(__cvta_generic_to_shared(at));
}

/// Starts to fill 16 bytes of shared memory with `bytes` of global memory and then zeros. Both are
/// aligned to 16.
__device__ inline void start_copy(void* to, const void* from, int bytes) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
               :
               : "r"(shared_address(to)), "l"(__cvta_generic_to_global(from)), "r"(bytes)
               : "memory");
}
__device__ inline void end_copy_group() { asm volatile("cp.async.commit_group;" ::: "memory"); }
/// Waits for this thread's copies, but for its last `kPending` groups.
template <int kPending>
__device__ void await_copies() {
  asm volatile("cp.async.wait_group %0;" : : "n"(kPending) : "memory");
}

/// Lane l names, in shared memory, piece l / 16 of row l % 16.
__device__ inline LeftFragment load_fragment(const void* piece) {
  LeftFragment a;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(a[0]), "=r"(a[1]), "=r"(a[2]), "=r"(a[3])
               : "r"(shared_address(piece))
               : "memory");
  return a;
}

// sums += a * b. `kind` is the constraint of the sums' registers.
#define NYBBLE_MMA(instruction, kind)                                             \
  asm volatile("mma.sync.aligned." instruction                                    \
               " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
               : kind(sums[0]), kind(sums[1]), kind(sums[2]), kind(sums[3])       \
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]))

__device__ inline void mma_float16(const LeftFragment& a, const RightFragment& b,
                                   SumFragment<float>& sums) {
  NYBBLE_MMA("m16n8k16.row.col.f32.f16.f16.f32", "+f");
}

__device__ inline void mma_bfloat16(const LeftFragment& a, const RightFragment& b,
                                    SumFragment<float>& sums) {
  NYBBLE_MMA("m16n8k16.row.col.f32.bf16.bf16.f32", "+f");
}

__device__ inline void mma_int8(const LeftFragment& a, const RightFragment& b,
                                SumFragment<std::int32_t>& sums) {
  NYBBLE_MMA("m16n8k32.row.col.s32.s8.s8.s32", "+r");
}

/// Over one piece of 16 bytes.
__device__ inline void mma_int8_piece(const Words<2>& a, std::uint32_t b,
                                      SumFragment<std::int32_t>& sums) {
  asm volatile(
      "mma.sync.aligned.m16n8k16.row.col.s32.s8.s8.s32 {%0, %1, %2, %3}, {%4, %5}, {%6}, "
      "{%0, %1, %2, %3};"
      : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3])
      : "r"(a[0]), "r"(a[1]), "r"(b));
}

/// Only in code for sm_89 or later.
template <Element kLeft, Element kRight>
__device__ void mma_fp8([[maybe_unused]] const LeftFragment& a,
                        [[maybe_unused]] const RightFragment& b,
                        [[maybe_unused]] SumFragment<float>& sums) {
#if __CUDA_ARCH__ >= 890
  if constexpr (kLeft == Element::kE4M3 && kRight == Element::kE4M3) {
    NYBBLE_MMA("m16n8k32.row.col.f32.e4m3.e4m3.f32", "+f");
  } else if constexpr (kLeft == Element::kE4M3) {
    NYBBLE_MMA("m16n8k32.row.col.f32.e4m3.e5m2.f32", "+f");
  } else if constexpr (kRight == Element::kE4M3) {
    NYBBLE_MMA("m16n8k32.row.col.f32.e5m2.e4m3.f32", "+f");
  } else {
    NYBBLE_MMA("m16n8k32.row.col.f32.e5m2.e5m2.f32", "+f");
  }
#else
  __trap();
#endif
}

#undef NYBBLE_MMA

template <class Kernel>
__global__ void __launch_bounds__(Kernel::kThreads, Kernel::kBlocksTogether)
    run_kernel(const __grid_constant__ Kernel kernel) {
  extern __shared__ __align__(16) std::byte shared_memory[];
  kernel(*reinterpret_cast<typename Kernel::Shared*>(shared_memory));
}

/// Which of the architectures that it was compiled for the current GPU runs, such as 90.
template <class Kernel>
int architecture_of() {
  cudaFuncAttributes attributes{};
  driver::check(cudaFuncGetAttributes(&attributes, run_kernel<Kernel>), "loading a kernel");
  return attributes.ptxVersion;
}

template <class Kernel>
void start_kernel(unsigned blocks, const Kernel& kernel) {
  using Shared = typename Kernel::Shared;
  constexpr int kBytes = std::is_empty_v<Shared> ? 0 : sizeof(Shared);
  if constexpr (kBytes > 48 << 10) {
    driver::check(cudaFuncSetAttribute(run_kernel<Kernel>,
                                       cudaFuncAttributeMaxDynamicSharedMemorySize, kBytes),
                  "reserving shared memory");
  }
  run_kernel<<<blocks, Kernel::kThreads, kBytes, current_stream().handle>>>(kernel);
  driver::check(cudaGetLastError(), "starting a kernel");
}

}  // namespace nybble::cuda
