#pragma once

// Shared by the sources in this folder, which are compiled once for each instruction set, with
// NYBBLE_ISA naming it. Everything they define must be in that namespace: otherwise the linker may
// hand one instruction set's copy of an inline function to another's caller.

#include <bit>
#include <cstring>

#include <xsimd/xsimd.hpp>

#include "backends/cpu/kernels.h"

#define NYBBLE_UNROLL _Pragma("GCC unroll 32")

#ifdef __AVX512F__
// With AVX-512, xsimd 8 multiplies and then adds. These take the place of its template.
namespace xsimd {
inline batch<float> fma(const batch<float>& x, const batch<float>& y, const batch<float>& z) {
  return _mm512_fmadd_ps(x, y, z);
}
inline batch<double> fma(const batch<double>& x, const batch<double>& y, const batch<double>& z) {
  return _mm512_fmadd_pd(x, y, z);
}
}  // namespace xsimd
#elif defined(__aarch64__)
// xsimd 8 only estimates quotients and roots of floats.
namespace xsimd::kernel {
template <>
inline batch<float> div(const batch<float>& x, const batch<float>& y,
                        requires_arch<neon> /*arch*/) noexcept {
  return vdivq_f32(x, y);
}
template <>
inline batch<float> sqrt(const batch<float>& x, requires_arch<neon> /*arch*/) noexcept {
  return vsqrtq_f32(x);
}
}  // namespace xsimd::kernel
#endif

namespace nybble::cpu::NYBBLE_ISA {

void install_elementwise(Kernels& table);
void install_elements(Kernels& table);
void install_rowwise(Kernels& table);
void install_attention(Kernels& table);
void install_float_products(Kernels& table);
void install_byte_products(Kernels& table);
void install_block_products(Kernels& table);
void install_whole_products(Kernels& table);
void install_integer_products(Kernels& table);
/// Those in the instruction set's own folder.
void install_own_kernels(Kernels& table);

template <class T>
using Vector = xsimd::batch<T>;
using Floats = Vector<float>;

template <class T>
inline constexpr Index kLanesOf = Vector<T>::size;
inline constexpr Index kLanes = kLanesOf<float>;
inline constexpr Index kPanelVectors = kPanel / kLanes;

/// How many vectors of sums a tile may hold: three quarters of the registers.
#if defined(__AVX512F__) || defined(__aarch64__)
inline constexpr Index kSumRegisters = 24;
#else
inline constexpr Index kSumRegisters = 12;
#endif

/// Whether `xsimd::fma` rounds only once.
#if defined(__FMA__) || defined(__aarch64__)
inline constexpr bool kFuses = true;
#else
inline constexpr bool kFuses = false;
#endif

template <class T>
  requires std::is_floating_point_v<T>
Vector<T> load(const T* from) {
  return Vector<T>::load_unaligned(from);
}

template <class T>
void store(T* to, Vector<T> values) {
  values.store_unaligned(to);
}

template <HalfFloat Half>
Floats load(const Half* from) {
#if defined(__AVX512F__)
  const __m256i bits = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from));
  if constexpr (std::is_same_v<Half, Float16>) return _mm512_cvtph_ps(bits);
  return _mm512_castsi512_ps(_mm512_slli_epi32(_mm512_cvtepu16_epi32(bits), 16));
#elif defined(__AVX2__)
  const __m128i bits = _mm_loadu_si128(reinterpret_cast<const __m128i*>(from));
  if constexpr (std::is_same_v<Half, Float16>) return _mm256_cvtph_ps(bits);
  return _mm256_castsi256_ps(_mm256_slli_epi32(_mm256_cvtepu16_epi32(bits), 16));
#elif defined(__aarch64__)
  const uint16x4_t bits = vld1_u16(reinterpret_cast<const std::uint16_t*>(from));
  if constexpr (std::is_same_v<Half, Float16>) return vcvt_f32_f16(vreinterpret_f16_u16(bits));
  return vreinterpretq_f32_u32(vshll_n_u16(bits, 16));
#else
  float values[kLanes];
  for (Index i = 0; i < kLanes; ++i) values[i] = static_cast<float>(from[i]);
  return load(values);
#endif
}

/// Loads fewer values than a vector holds, and fills the other lanes. A tail then takes the same
/// instructions as the rest, and gets the same bits.
template <class T>
Vector<T> load_tail(const T* from, Index count, T fill = 0) {
  T values[kLanesOf<T>];
  for (Index i = 0; i < kLanesOf<T>; ++i) values[i] = i < count ? from[i] : fill;
  return load(values);
}

template <class T>
void store_tail(T* to, Vector<T> vector, Index count) {
  T values[kLanesOf<T>];
  store(values, vector);
  for (Index i = 0; i < count; ++i) to[i] = values[i];
}

/// out[i] = f(in[i]...), where `f` takes and gives vectors.
template <class T, class Function, class... Inputs>
void map(const Function& f, T* out, Index count, const Inputs*... in) {
  Index i = 0;
  for (; i + kLanesOf<T> <= count; i += kLanesOf<T>) store<T>(out + i, f(load(in + i)...));
  if (i < count) store_tail<T>(out + i, f(load_tail(in + i, count - i)...), count - i);
}

/// Combines the lanes pairwise, in a fixed order.
template <class T, class Combine>
T fold_lanes(Vector<T> vector, const Combine& combine) {
  T values[kLanesOf<T>];
  store(values, vector);
  NYBBLE_UNROLL
  for (Index width = kLanesOf<T> / 2; width > 0; width /= 2) {
    for (Index i = 0; i < width; ++i) values[i] = combine(values[i], values[i + width]);
  }
  return values[0];
}

template <class T>
T sum_lanes(Vector<T> vector) {
  return fold_lanes<T>(vector, [](T a, T b) { return a + b; });
}

template <class T>
T max_lanes(Vector<T> vector) {
  return fold_lanes<T>(vector, [](T a, T b) { return a > b ? a : b; });
}

/// Calls `body.operator()<count>()`, for a `count` from 1 to `kMost`.
template <Index kMost, class Body>
void with_constant(Index count, const Body& body) {
  if constexpr (kMost > 1) {
    if (count < kMost) return with_constant<kMost - 1>(count, body);
  }
  return body.template operator()<kMost>();
}

/// Asks for the cache lines of `bytes` bytes, `distance` bytes past `from`. Never faults.
template <int kLocality = 3>
[[gnu::always_inline]] inline void prefetch(const void* from, Index distance, Index bytes) {
  NYBBLE_UNROLL
  for (Index line = 0; line < bytes; line += 64) {
    __builtin_prefetch(static_cast<const char*>(from) + distance + line, 0, kLocality);
  }
}

/// Stops the compiler from moving loads and stores across this point. Left alone, GCC hoists a
/// whole unrolled step's loads and then spills them.
inline void keep_order() { asm volatile("" ::: "memory"); }

/// Calls `body.operator()<count>(first, spacing)` on groups of `count` panels, `spacing` apart,
/// that cover `panels`. One stream of addresses cannot keep memory busy; several distant ones can.
template <Index kStreams, class Body>
void for_distant_panels(Index panels, const Body& body) {
  const Index spacing = panels / kStreams;
  for (Index first = 0; first < spacing; ++first)
    body.template operator()<kStreams>(first, spacing);
  if constexpr (kStreams > 1) {
    if (const Index rest = panels % kStreams; rest > 0) {
      with_constant<kStreams - 1>(
          rest, [&]<Index kCount>() { body.template operator()<kCount>(panels - rest, 1); });
    }
  }
}

}  // namespace nybble::cpu::NYBBLE_ISA
