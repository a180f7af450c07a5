// Rounding activations for the integer products.

#include "backends/cpu/isa/avx2/integers.h"
#include "backends/cpu/isa/rounding.h"

namespace nybble::cpu::avx2 {
namespace {

struct Rounding {
  static std::int32_t peak_bits(const float* x) {
    __m256i peaks = _mm256_setzero_si256();
    for (Index i = 0; i < kBlock; i += kLanes) {
      peaks = _mm256_max_epi32(peaks,
                               _mm256_and_si256(load_bytes(x + i), _mm256_set1_epi32(0x7FFF'FFFF)));
    }
    __m128i peak = _mm_max_epi32(_mm256_castsi256_si128(peaks), _mm256_extracti128_si256(peaks, 1));
    peak = _mm_max_epi32(peak, _mm_srli_si128(peak, 8));
    return _mm_cvtsi128_si32(_mm_max_epi32(peak, _mm_srli_si128(peak, 4)));
  }

  static void round(const float* x, float multiplier, Int8Block& out) {
    const auto rounded = [&](Index i) {
      return _mm256_cvtps_epi32(load(x + i * kLanes) * multiplier);
    };
    const __m256i shuffled = _mm256_packs_epi16(_mm256_packs_epi32(rounded(0), rounded(1)),
                                                _mm256_packs_epi32(rounded(2), rounded(3)));
    // Packing works within 128-bit halves, which leaves the words out of order.
    store_bytes(out.codes,
                _mm256_permutevar8x32_epi32(shuffled, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7)));

    const __m256i pairs = _mm256_maddubs_epi16(_mm256_set1_epi8(8), shuffled);
    __m128i sums = _mm_add_epi16(_mm256_castsi256_si128(pairs), _mm256_extracti128_si256(pairs, 1));
    sums = _mm_add_epi16(sums, _mm_srli_si128(sums, 8));
    sums = _mm_add_epi16(sums, _mm_srli_si128(sums, 4));
    const std::int32_t offsets = _mm_cvtsi128_si32(_mm_sub_epi16(_mm_setzero_si128(), sums));
    std::memcpy(out.offsets, &offsets, sizeof offsets);
  }
};

}  // namespace

void install_own_kernels(Kernels& table) {
  install_plain_rows(table);
  table.round_row = round_row<Rounding>;
  table.round_blocks = round_blocks<Rounding>;
  table.q4_0.integer = q4_0_product();
  table.q8_0.integer = q8_0_product();
  table.int8.integer = int8_product();
}

}  // namespace nybble::cpu::avx2
