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

// `add_byte_products` adds to `sum` one product for each byte of `a` and `b`. Without a dot-product
// instruction the sums are 16 bits wide, which only 4-bit weights can afford: it is an upper limit.
#if defined(__AVX512VNNI__)
inline Ints add_byte_products(Ints sum, Ints a, Ints b) {
  return lanes_as<Ints>(
      _mm512_dpbusd_epi32(lanes_as<__m512i>(sum), lanes_as<__m512i>(a), lanes_as<__m512i>(b)));
}
#elif defined(__AVX512BW__)
inline Ints add_byte_products(Ints sum, Ints a, Ints b) {
  const __m512i products = _mm512_maddubs_epi16(lanes_as<__m512i>(a), lanes_as<__m512i>(b));
  return lanes_as<Ints>(lanes_as<Shorts>(sum) + lanes_as<Shorts>(products));
}
#elif defined(__AVXVNNI__)
inline Ints add_byte_products(Ints sum, Ints a, Ints b) {
  return lanes_as<Ints>(
      _mm256_dpbusd_avx_epi32(lanes_as<__m256i>(sum), lanes_as<__m256i>(a), lanes_as<__m256i>(b)));
}
#elif defined(__AVX2__)
inline Ints add_byte_products(Ints sum, Ints a, Ints b) {
  const __m256i products = _mm256_maddubs_epi16(lanes_as<__m256i>(a), lanes_as<__m256i>(b));
  return lanes_as<Ints>(lanes_as<Shorts>(sum) + lanes_as<Shorts>(products));
}
#elif defined(__ARM_FEATURE_DOTPROD)
inline Ints add_byte_products(Ints sum, Ints a, Ints b) {
  return lanes_as<Ints>(
      vdotq_s32(lanes_as<int32x4_t>(sum), lanes_as<int8x16_t>(a), lanes_as<int8x16_t>(b)));
}
#else
inline Ints add_byte_products(Ints sum, Ints a, Ints b) {
  // Two multiplies, as a register holds half as many widened bytes.
  const Shorts low = lanes_as<Shorts>(a) * lanes_as<Shorts>(b);
  conceal(a);
  const Shorts high = lanes_as<Shorts>(a) * lanes_as<Shorts>(b);
  return lanes_as<Ints>(lanes_as<Shorts>(sum) + low + high);
}
#endif

}  // namespace nybble::bench
