// Reading matrices that are not packed. Their rows are transposed in registers, so that a lane
// owns one output here too.

#include <algorithm>

#include "backends/cpu/isa/avx512/dots.h"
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

// As `expand` of the whole products does it.
void expand_rows(ByteRows codes, Index steps, void* panel) {
  for_each_column<std::int32_t>(codes, steps * kBlock / 4, [=](Index k, __m512i lanes) {
    static_cast<Words*>(panel)[k] = bits_as<Words>(lanes) ^ 128 * kEachByte;
  });
}

template <class Weight>
__m512 add_columns(__m512 sums, const float* x, ByteRows weights, Index count) {
  for_each_column<Weight>(weights, count, [&](Index k, __m512i lanes) {
    sums = _mm512_fmadd_ps(_mm512_set1_ps(x[k]), _mm512_castsi512_ps(lanes), sums);
  });
  return sums;
}

template <class Half>
void stream_halves(const void* row, ByteRows weights, Index count, void* out) {
  const auto* x = static_cast<const float*>(row);
  _mm512_storeu_ps(out, add_columns<Half>(_mm512_setzero_ps(), x, weights, count));
}

// Sixteen rows a power of two apart overflow a set of the first-level cache, so the upper eight run
// behind the others. Each lane still sums in the order of K.
void stream_floats(const void* row, ByteRows weights, Index count, void* out) {
  constexpr Index kLag = 80;
  constexpr unsigned kLower = 0x00FF;
  constexpr unsigned kUpper = 0xFF00;
  const auto* x = static_cast<const float*>(row);
  const Index whole = count < 8 * kLag ? 0 : count / kPanel * kPanel;
  __m512 sums = _mm512_setzero_ps();
  for (Index k = 0; whole > 0 && k < whole + kLag; k += kPanel) {
    const Index lower = std::min(k, whole - kPanel);
    const Index upper = std::max<Index>(k - kLag, 0);
    const auto running = static_cast<__mmask16>((k < whole ? kLower : 0) | (k < kLag ? 0 : kUpper));
    const auto read = [&](Index r) {
      const std::byte* from = weights.data + r * weights.stride + (r < 8 ? lower : upper) * 4;
      prefetch<0>(from, 128, 1);
      return _mm512_loadu_si512(from);
    };
    transpose_words(read, [&](Index i, __m512i lanes) {
      const __m512 values =
          _mm512_mask_blend_ps(kUpper, _mm512_set1_ps(x[lower + i]), _mm512_set1_ps(x[upper + i]));
      sums = _mm512_mask3_fmadd_ps(values, _mm512_castsi512_ps(lanes), sums, running);
    });
  }
  const ByteRows rest{weights.data + whole * 4, weights.stride};
  _mm512_storeu_ps(out, add_columns<float>(sums, x + whole, rest, count - whole));
}

// Integer sums are the same in any order, so each row is summed along its vectors, and only the
// results are transposed. The weights are offset by 128, which `excess` measures.
void stream_int8(const void* row, ByteRows weights, Index count, void* out) {
  constexpr Index kBytes = sizeof(__m512i);
  Words dots[kPanel] = {};
  Words excess{};
  const Words offset = Words{} + 128 * kEachByte;
  const auto add = [&](Index k, __mmask64 mask) {
    const auto read = [&](const void* from) {
      return bits_as<Words>(_mm512_maskz_loadu_epi8(mask, static_cast<const std::byte*>(from) + k));
    };
    const Words x = read(row);
    excess = Instruction::add(excess, offset, x);
    NYBBLE_UNROLL
    for (Index r = 0; r < kPanel; ++r)
      dots[r] = Instruction::add(dots[r], read(weights.data + r * weights.stride) ^ offset, x);
  };
  Index k = 0;
  for (; k + kBytes <= count; k += kBytes) add(k, ~__mmask64{0});
  if (k < count) add(k, (__mmask64{1} << (count - k)) - 1);

  __m512i sums = _mm512_setzero_si512();
  transpose_words([&](Index r) { return bits_as<__m512i>(dots[r] - excess); },
                  [&](Index /*word*/, __m512i lanes) { sums = _mm512_add_epi32(sums, lanes); });
  _mm512_storeu_si512(out, sums);
}

}  // namespace

void install_own_kernels(Kernels& table) {
  table.interleave = interleave;
  table.f16.rows_to_floats = rows_to_floats<Float16>;
  table.bf16.rows_to_floats = rows_to_floats<BFloat16>;
  table.f32.row_stream = stream_floats;
  table.f16.row_stream = stream_halves<Float16>;
  table.bf16.row_stream = stream_halves<BFloat16>;
  table.int8.row_stream = stream_int8;
  table.int8.integer.expand_rows = expand_rows;
}

}  // namespace nybble::cpu::avx512
