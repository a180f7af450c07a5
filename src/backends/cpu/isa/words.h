#pragma once

#include <cstdint>

#include "backends/cpu/isa/tile.h"

// A vector with four bytes for each output, in which packed codes are taken apart.
namespace nybble::cpu::NYBBLE_ISA {

using Words [[gnu::vector_size(sizeof(Floats))]] = std::uint32_t;
using Ints [[gnu::vector_size(sizeof(Floats))]] = std::int32_t;
using Shorts [[gnu::vector_size(sizeof(Floats))]] = std::uint16_t;
using Reals [[gnu::vector_size(sizeof(Floats))]] = float;

inline constexpr std::uint32_t kEachByte = 0x0101'0101;

template <class To, class From>
[[gnu::always_inline]] inline To bits_as(From vector) {
  return __builtin_bit_cast(To, vector);
}

[[gnu::always_inline]] inline Words load_words(const void* from) {
  Words words;
  std::memcpy(&words, from, sizeof words);
  return words;
}

[[gnu::always_inline]] inline void store_words(void* to, Words words) {
  std::memcpy(to, &words, sizeof words);
}

/// Four bytes, in every lane.
[[gnu::always_inline]] inline Words every_lane(const void* from) {
  std::uint32_t word = 0;
  std::memcpy(&word, from, sizeof word);
  return Words{} + word;
}

/// From signed lanes.
[[gnu::always_inline]] inline Floats as_floats(Words lanes) {
  return {bits_as<Floats::register_type>(__builtin_convertvector(bits_as<Ints>(lanes), Reals))};
}

[[gnu::always_inline]] inline Floats with_bits(Words lanes) {
  return {bits_as<Floats::register_type>(lanes)};
}

[[gnu::always_inline]] inline Words bits_of(Floats values) {
  return bits_as<Words>(static_cast<Floats::register_type>(values));
}

/// Byte `index` of each lane, with its sign.
[[gnu::always_inline]] inline Words signed_byte(Words lanes, Index index) {
  return bits_as<Words>(bits_as<Ints>(lanes << (24 - 8 * index)) >> 24);
}

/// 16 bits for each lane, widened with zeros.
[[gnu::always_inline]] inline Words widen(const void* from) {
  using Narrow [[gnu::vector_size(sizeof(Words) / 2)]] = std::uint16_t;
  Narrow numbers;
  std::memcpy(&numbers, from, sizeof numbers);
  return __builtin_convertvector(numbers, Words);
}

/// A byte for each 16-bit lane, with its sign. GCC 12 would convert half a vector at a time.
[[gnu::always_inline]] inline Shorts signed_shorts(const std::int8_t* from) {
#if defined(__AVX512F__)
  return bits_as<Shorts>(
      _mm512_cvtepi8_epi16(_mm256_loadu_si256(reinterpret_cast<const __m256i*>(from))));
#elif defined(__AVX2__)
  return bits_as<Shorts>(
      _mm256_cvtepi8_epi16(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from))));
#else
  using Bytes [[gnu::vector_size(sizeof(Shorts) / 2)]] = std::int8_t;
  Bytes bytes;
  std::memcpy(&bytes, from, sizeof bytes);
  return __builtin_convertvector(bytes, Shorts);
#endif
}

/// Replaces each byte, which is below 16, with its entry of `table`.
[[gnu::always_inline]] inline Words look_up(const std::uint8_t (&table)[16], Words bytes) {
#if defined(__AVX512F__)
  const __m512i entries =
      _mm512_broadcast_i32x4(_mm_loadu_si128(reinterpret_cast<const __m128i*>(table)));
  return bits_as<Words>(_mm512_shuffle_epi8(entries, bits_as<__m512i>(bytes)));
#elif defined(__AVX2__)
  const __m256i entries =
      _mm256_broadcastsi128_si256(_mm_loadu_si128(reinterpret_cast<const __m128i*>(table)));
  return bits_as<Words>(_mm256_shuffle_epi8(entries, bits_as<__m256i>(bytes)));
#elif defined(__aarch64__)
  return bits_as<Words>(vqtbl1q_u8(vld1q_u8(table), bits_as<uint8x16_t>(bytes)));
#else
  std::uint8_t each[sizeof bytes];
  std::memcpy(each, &bytes, sizeof bytes);
  for (std::uint8_t& byte : each) byte = table[byte];
  return load_words(each);
#endif
}

}  // namespace nybble::cpu::NYBBLE_ISA
