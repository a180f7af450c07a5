#pragma once

// The widest vectors of the machine being compiled for, and its fastest int8 multiply-add.

#include <cstdint>

#if defined(__SSE2__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

namespace nybble::bench {

#if defined(__AVX512BW__)
constexpr int kVectorBytes = 64;
#elif defined(__AVX2__)
constexpr int kVectorBytes = 32;
#else
constexpr int kVectorBytes = 16;
#endif

using Floats = float __attribute__((vector_size(kVectorBytes)));
using Shorts = std::int16_t __attribute__((vector_size(kVectorBytes)));
using Ints = std::int32_t __attribute__((vector_size(kVectorBytes)));

// What the instruction that multiplies bytes takes them as.
#if defined(__AVX512BW__)
using Bytes = __m512i;
#elif defined(__AVX2__)
using Bytes = __m256i;
#elif defined(__ARM_FEATURE_DOTPROD)
using Bytes = int8x16_t;
#else
using Bytes = Shorts;
#endif

// Makes the compiler forget a vector's value, so that it can neither hoist nor drop work on it.
template <class Vector>
void conceal(Vector& value) {
#if defined(__SSE2__)
  asm volatile("" : "+v"(value));
#elif defined(__aarch64__)
  asm volatile("" : "+w"(value));
#else
  asm volatile("" : "+m"(value));
#endif
}

// The same bits, in lanes of another type.
template <class To, class From>
To lanes_as(From value) {
  return reinterpret_cast<To>(value);
}

// Adds to `sum` one product for each byte of `a` and `b`. Without a dot-product instruction the
// sums are 16 bits wide, which only 4-bit weights can afford: it is an upper limit.
inline Ints add_byte_products(Ints sum, Ints a, Ints b) {
  const auto x = lanes_as<Bytes>(a);
  const auto y = lanes_as<Bytes>(b);
#if defined(__AVX512VNNI__)
  const auto total = _mm512_dpbusd_epi32(lanes_as<Bytes>(sum), x, y);
#elif defined(__AVX512BW__)
  const auto total = lanes_as<Shorts>(sum) + lanes_as<Shorts>(_mm512_maddubs_epi16(x, y));
#elif defined(__AVXVNNI__)
  const auto total = _mm256_dpbusd_avx_epi32(lanes_as<Bytes>(sum), x, y);
#elif defined(__AVX2__)
  const auto total = lanes_as<Shorts>(sum) + lanes_as<Shorts>(_mm256_maddubs_epi16(x, y));
#elif defined(__ARM_FEATURE_DOTPROD)
  const auto total = vdotq_s32(lanes_as<int32x4_t>(sum), x, y);
#else
  // Two multiplies, as a register holds half as many widened bytes.
  const Shorts low = x * y;
  conceal(a);
  const Shorts high = lanes_as<Bytes>(a) * y;
  const auto total = lanes_as<Shorts>(sum) + low + high;
#endif
  return lanes_as<Ints>(total);
}

}  // namespace nybble::bench
