#pragma once

#include <immintrin.h>

#include "backends/cpu/isa/simd.h"

// Vectors of sixteen 4-byte words: a whole panel each.
namespace nybble::cpu::avx512 {

/// Reads sixteen words with `read(row)` from each of sixteen rows, and calls `body(word, lanes)` in
/// order, where `lanes` holds that word of every row.
template <class Read, class Body>
[[gnu::always_inline]] inline void transpose_words(const Read& read, const Body& body) {
  // After this, quarter q of quads[g][j] holds word 4q + j of rows 4g to 4g + 3.
  __m512i quads[4][4];
  NYBBLE_UNROLL
  for (Index g = 0; g < 4; ++g) {
    const __m512i rows[] = {read(4 * g), read(4 * g + 1), read(4 * g + 2), read(4 * g + 3)};
    const __m512i low[] = {_mm512_unpacklo_epi32(rows[0], rows[1]),
                           _mm512_unpacklo_epi32(rows[2], rows[3])};
    const __m512i high[] = {_mm512_unpackhi_epi32(rows[0], rows[1]),
                            _mm512_unpackhi_epi32(rows[2], rows[3])};
    quads[g][0] = _mm512_unpacklo_epi64(low[0], low[1]);
    quads[g][1] = _mm512_unpackhi_epi64(low[0], low[1]);
    quads[g][2] = _mm512_unpacklo_epi64(high[0], high[1]);
    quads[g][3] = _mm512_unpackhi_epi64(high[0], high[1]);
  }
  __m512i words[kPanel];
  NYBBLE_UNROLL
  for (Index j = 0; j < 4; ++j) {
    const __m512i even[] = {_mm512_shuffle_i32x4(quads[0][j], quads[1][j], 0x88),
                            _mm512_shuffle_i32x4(quads[2][j], quads[3][j], 0x88)};
    const __m512i odd[] = {_mm512_shuffle_i32x4(quads[0][j], quads[1][j], 0xDD),
                           _mm512_shuffle_i32x4(quads[2][j], quads[3][j], 0xDD)};
    words[j] = _mm512_shuffle_i32x4(even[0], even[1], 0x88);
    words[4 + j] = _mm512_shuffle_i32x4(odd[0], odd[1], 0x88);
    words[8 + j] = _mm512_shuffle_i32x4(even[0], even[1], 0xDD);
    words[12 + j] = _mm512_shuffle_i32x4(odd[0], odd[1], 0xDD);
  }
  NYBBLE_UNROLL
  for (Index word = 0; word < kPanel; ++word) body(word, words[word]);
}

/// Calls `body(k, lanes)` in order for the first `count` values of kPanel rows, which are words, or
/// 16-bit floats that it widens. Reads nothing past them.
template <class T, class Body>
[[gnu::always_inline]] inline void for_each_column(ByteRows rows, Index count, const Body& body) {
  const auto read = [rows](Index row, Index k, __mmask16 mask) {
    const std::byte* from = rows.data + row * rows.stride + k * Index{sizeof(T)};
    if constexpr (HalfFloat<T>) {
      const __m256i halves = _mm256_maskz_loadu_epi16(mask, from);
      if constexpr (std::is_same_v<T, Float16>) return _mm512_castps_si512(_mm512_cvtph_ps(halves));
      return _mm512_slli_epi32(_mm512_cvtepu16_epi32(halves), 16);
    } else {
      return _mm512_maskz_loadu_epi32(mask, from);
    }
  };
  Index k = 0;
  for (; k + kPanel <= count; k += kPanel) {
    transpose_words([&](Index row) { return read(row, k, 0xFFFF); },
                    [&](Index i, __m512i lanes) { body(k + i, lanes); });
  }
  if (k == count) return;
  const auto mask = static_cast<__mmask16>((1U << (count - k)) - 1);
  transpose_words([&](Index row) { return read(row, k, mask); },
                  [&](Index i, __m512i lanes) {
                    if (k + i < count) body(k + i, lanes);
                  });
}

}  // namespace nybble::cpu::avx512
