// Reading matrices that are not packed. Their rows are transposed in registers, so that a lane
// owns one output here too. They are taken eight at a time, because rows a power of two apart
// share a set of an eight-way cache.

#include "backends/cpu/isa/avx2/integers.h"

namespace nybble::cpu::avx2 {
namespace {

constexpr Index kQuad = 4;

// Four values of each of two rows. 16-bit floats are widened.
template <class T>
__m256i load_quads(const std::byte* low, const std::byte* high) {
  const auto* first = reinterpret_cast<const __m128i*>(low);
  const auto* second = reinterpret_cast<const __m128i*>(high);
  if constexpr (HalfFloat<T>) {
    const __m128i halves = _mm_unpacklo_epi64(_mm_loadl_epi64(first), _mm_loadl_epi64(second));
    if constexpr (std::is_same_v<T, Float16>) return _mm256_castps_si256(_mm256_cvtph_ps(halves));
    return _mm256_slli_epi32(_mm256_cvtepu16_epi32(halves), 16);
  } else {
    return _mm256_loadu2_m128i(second, first);
  }
}

// Calls `body(i, lanes)` in order for the first four values of eight rows.
template <class T, class Body>
[[gnu::always_inline]] inline void transpose_quads(ByteRows rows, const Body& body) {
  __m256i pairs[kQuad];
  NYBBLE_UNROLL
  for (Index row = 0; row < kQuad; ++row) {
    const std::byte* low = rows.data + row * rows.stride;
    pairs[row] = load_quads<T>(low, low + kQuad * rows.stride);
  }
  const __m256i low[] = {_mm256_unpacklo_epi32(pairs[0], pairs[1]),
                         _mm256_unpacklo_epi32(pairs[2], pairs[3])};
  const __m256i high[] = {_mm256_unpackhi_epi32(pairs[0], pairs[1]),
                          _mm256_unpackhi_epi32(pairs[2], pairs[3])};
  body(0, _mm256_unpacklo_epi64(low[0], low[1]));
  body(1, _mm256_unpackhi_epi64(low[0], low[1]));
  body(2, _mm256_unpacklo_epi64(high[0], high[1]));
  body(3, _mm256_unpackhi_epi64(high[0], high[1]));
}

// The same for the first `count` values of one half of kPanel rows. Reads nothing past them.
template <class T, class Body>
[[gnu::always_inline]] inline void for_each_column(ByteRows rows, Index half, Index count,
                                                   const Body& body) {
  constexpr Index kSize = sizeof(T);
  const std::byte* from = rows.data + half * kLanes * rows.stride;
  Index k = 0;
  for (; k + kQuad <= count; k += kQuad, from += kQuad * kSize)
    transpose_quads<T>({from, rows.stride}, [&](Index i, __m256i lanes) { body(k + i, lanes); });
  if (k == count) return;
  std::byte rest[kLanes][kQuad * kSize]{};
  for (Index row = 0; row < kLanes; ++row)
    std::memcpy(rest[row], from + row * rows.stride, static_cast<std::size_t>((count - k) * kSize));
  transpose_quads<T>({reinterpret_cast<std::byte*>(rest), kQuad * kSize},
                     [&](Index i, __m256i lanes) {
                       if (k + i < count) body(k + i, lanes);
                     });
}

template <class T>
void transpose(ByteRows rows, Index count, std::byte* out, Index stride) {
  for (Index half = 0; half < kHalves; ++half, out += sizeof(__m256i)) {
    for_each_column<T>(rows, half, count,
                       [=](Index k, __m256i lanes) { store_bytes(out + k * stride, lanes); });
  }
}

template <class Half>
void rows_to_floats(ByteRows rows, Index count, float* panel) {
  transpose<Half>(rows, count, reinterpret_cast<std::byte*>(panel), kPanel * sizeof(float));
}

template <class Weight>
void stream_floats(const void* row, ByteRows weights, Index count, void* out) {
  const auto* x = static_cast<const float*>(row);
  for (Index half = 0; half < kHalves; ++half) {
    __m256 sums = _mm256_setzero_ps();
    for_each_column<Weight>(weights, half, count, [&](Index k, __m256i lanes) {
      sums = _mm256_fmadd_ps(_mm256_set1_ps(x[k]), _mm256_castsi256_ps(lanes), sums);
    });
    _mm256_storeu_ps(static_cast<float*>(out) + half * kLanes, sums);
  }
}

// Integer sums are the same in any order, so each row is summed along its vectors.
void stream_int8(const void* row, ByteRows weights, Index count, void* out) {
  constexpr Index kBytes = sizeof(__m128i);
  constexpr Index kRows = 4;
  const auto* x = static_cast<const std::int8_t*>(row);
  const auto widen = [](const std::int8_t* from) {
    return _mm256_cvtepi8_epi16(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from)));
  };
  const Index whole = count / kBytes * kBytes;
  for (Index first = 0; first < kPanel; first += kRows) {
    const auto w = [&](Index r) {
      return reinterpret_cast<const std::int8_t*>(weights.data + (first + r) * weights.stride);
    };
    __m256i dots[kRows] = {};
    for (Index k = 0; k < whole; k += kBytes) {
      NYBBLE_UNROLL
      for (Index r = 0; r < kRows; ++r) {
        prefetch(w(r) + k, kRows * weights.stride, 1);
        dots[r] = _mm256_add_epi32(dots[r], _mm256_madd_epi16(widen(w(r) + k), widen(x + k)));
      }
    }
    NYBBLE_UNROLL
    for (Index r = 0; r < kRows; ++r) {
      auto total = sum_lanes<std::uint32_t>(dots[r]);
      for (Index k = whole; k < count; ++k) total += static_cast<std::uint32_t>(w(r)[k] * x[k]);
      static_cast<std::uint32_t*>(out)[first + r] = total;
    }
  }
}

}  // namespace

void install_plain_rows(Kernels& table) {
  table.interleave = transpose<std::int32_t>;
  table.f16.rows_to_floats = rows_to_floats<Float16>;
  table.bf16.rows_to_floats = rows_to_floats<BFloat16>;
  table.f32.row_stream = stream_floats<float>;
  table.f16.row_stream = stream_floats<Float16>;
  table.bf16.row_stream = stream_floats<BFloat16>;
  table.int8.row_stream = stream_int8;
}

}  // namespace nybble::cpu::avx2
