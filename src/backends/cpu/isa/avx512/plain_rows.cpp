// Reading matrices that are not packed. Their rows are transposed in registers, so that a lane
// owns one output here too.

#include "backends/cpu/isa/avx512/words.h"

namespace nybble::cpu::avx512 {
namespace {

void interleave(ByteRows rows, Index words, std::byte* out, Index stride) {
  for_each_column<std::int32_t>(
      rows, words, [=](Index k, __m512i lanes) { _mm512_storeu_si512(out + k * stride, lanes); });
}

template <class Half>
void rows_to_floats(ByteRows rows, Index count, float* panel) {
  for_each_column<Half>(
      rows, count, [=](Index k, __m512i lanes) { _mm512_storeu_si512(panel + k * kPanel, lanes); });
}

template <class Weight>
void stream_floats(const void* row, ByteRows weights, Index count, void* out) {
  const auto* x = static_cast<const float*>(row);
  __m512 sums = _mm512_setzero_ps();
  for_each_column<Weight>(weights, count, [&](Index k, __m512i lanes) {
    sums = _mm512_fmadd_ps(_mm512_set1_ps(x[k]), _mm512_castsi512_ps(lanes), sums);
  });
  _mm512_storeu_ps(out, sums);
}

// Integer sums are the same in any order, so each row is summed along its vectors, and only the
// results are transposed. The weights are offset by 128, which `excess` measures.
void stream_int8(const void* row, ByteRows weights, Index count, void* out) {
  constexpr Index kBytes = sizeof(__m512i);
  __m512i dots[kPanel] = {};
  __m512i excess = _mm512_setzero_si512();
  const auto add = [&](Index k, __mmask64 mask) {
    const __m512i x = _mm512_maskz_loadu_epi8(mask, static_cast<const std::byte*>(row) + k);
    excess = add_dots(excess, _mm512_set1_epi8(-128), x);
    NYBBLE_UNROLL
    for (Index r = 0; r < kPanel; ++r) {
      const __m512i w = _mm512_maskz_loadu_epi8(mask, weights.data + r * weights.stride + k);
      dots[r] = add_dots(dots[r], offset_bytes(w), x);
    }
  };
  Index k = 0;
  for (; k + kBytes <= count; k += kBytes) add(k, ~__mmask64{0});
  if (k < count) add(k, (__mmask64{1} << (count - k)) - 1);

  __m512i sums = _mm512_setzero_si512();
  transpose_words([&](Index r) { return _mm512_sub_epi32(dots[r], excess); },
                  [&](Index /*word*/, __m512i lanes) { sums = _mm512_add_epi32(sums, lanes); });
  _mm512_storeu_si512(out, sums);
}

}  // namespace

void install_plain_rows(Kernels& table) {
  table.interleave = interleave;
  table.f16.rows_to_floats = rows_to_floats<Float16>;
  table.bf16.rows_to_floats = rows_to_floats<BFloat16>;
  table.f32.row_stream = stream_floats<float>;
  table.f16.row_stream = stream_floats<Float16>;
  table.bf16.row_stream = stream_floats<BFloat16>;
  table.int8.row_stream = stream_int8;
}

}  // namespace nybble::cpu::avx512
