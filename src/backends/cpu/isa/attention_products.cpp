// Attention's float products.

#include "backends/cpu/isa/attention_tiles.h"

namespace nybble::cpu::NYBBLE_ISA {
namespace {

using attention::CodedKeys;
using attention::CodedValues;
using attention::Left;
using attention::Product;
using attention::Right;

Floats load_codes(const std::int8_t* from) {
#if defined(__AVX512F__)
  return _mm512_cvtepi32_ps(
      _mm512_cvtepi8_epi32(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from))));
#elif defined(__AVX2__)
  return _mm256_cvtepi32_ps(
      _mm256_cvtepi8_epi32(_mm_loadl_epi64(reinterpret_cast<const __m128i*>(from))));
#elif defined(__aarch64__)
  std::uint32_t four = 0;
  std::memcpy(&four, from, sizeof four);
  return vcvtq_f32_s32(vmovl_s16(vget_low_s16(vmovl_s8(vcreate_s8(four)))));
#else
  float values[kLanes];
  for (Index i = 0; i < kLanes; ++i) values[i] = from[i];
  return load(values);
#endif
}

// Vector `v` of a right operand whose `data` has been moved on to `step` along the depth, and to
// `panel`. Its scales have not.
template <class T>
[[gnu::always_inline]] inline Floats read(const Right<T>& b, Index v, Index /*step*/,
                                          Index /*panel*/) {
  return load(vector_at(b, v));
}

[[gnu::always_inline]] inline Floats read(const CodedKeys& b, Index v, Index step, Index panel) {
  const auto block = static_cast<Index>(static_cast<std::size_t>(step) / kBlock);
  const Index start = block * b.scales.depth_stride + panel * b.scales.panel_stride;
  return load_codes(vector_at(b, v)) * load(vector_at(b.scales, v) + start);
}

[[gnu::always_inline]] inline Floats read(const CodedValues& b, Index v, Index step, Index panel) {
  const Index block = (panel + v / kPanelVectors) / (kBlock / kPanel);
  return load_codes(vector_at(b, v)) * b.scales[step * b.blocks + block];
}

template <Index kRows, Index kPanels, class Operand>
[[gnu::noinline]] void multiply_tile(const Left<float>& left, const Operand& whole,
                                     const Product& product, Index row, Index panel) {
  constexpr Index kVectors = kPanels * kPanelVectors;
  const Index stride = product.stride;
  float* out = product.out + row * stride + panel * kPanel;
  Floats sums[kRows][kVectors];
  NYBBLE_UNROLL
  for (Index i = 0; i < kRows * kVectors; ++i) {
    const float* old = out + i / kVectors * stride + i % kVectors * kLanes;
    sums[i / kVectors][i % kVectors] = product.adds ? load(old) : Floats(0);
  }

  const float* a = left.data + row * left.row_stride;
  Operand b = whole;
  b.data += panel * b.panel_stride;
  const Index depth = product.depth;
  // Narrow values are read from the KV cache itself, which is in memory.
  constexpr Index kPanelBytes = kPanel * sizeof *b.data;
  constexpr bool kIsCache = sizeof *b.data < sizeof(float);
  const void* upcoming = product.upcoming;
  Index fetched = panel * depth * kPanelBytes;
  for (Index k = depth; k > 0; --k, a += left.depth_stride, b.data += b.depth_stride) {
    if constexpr (kIsCache) {
      prefetch<2>(upcoming, fetched, kPanels * kPanelBytes);
      fetched += kPanels * kPanelBytes;
    }
    NYBBLE_UNROLL
    for (Index i = 0; i < kRows * kVectors; ++i) {
      // The shorter side varies fastest, so that it is the one held in the spare registers.
      const Index r = kVectors <= kRows ? i / kVectors : i % kRows;
      const Index v = kVectors <= kRows ? i % kVectors : i / kRows;
      sums[r][v] =
          xsimd::fma(Floats(a[r * left.row_stride]), read(b, v, depth - k, panel), sums[r][v]);
    }
  }

  NYBBLE_UNROLL
  for (Index i = 0; i < kRows * kVectors; ++i)
    store(out + i / kVectors * stride + i % kVectors * kLanes, sums[i / kVectors][i % kVectors]);
}

template <class Operand>
void multiply(Left<float> left, Operand right, const Product& product) {
  for (Index first = 0; first < product.panels; first += kChunkPanels) {
    const Index rest = product.panels - first;
    for_register_tiles<kSumRegisters>(product.rows, rest < kChunkPanels ? rest : kChunkPanels,
                                      [&]<Index kRows, Index kPanels>(Index row, Index panel) {
                                        multiply_tile<kRows, kPanels>(left, right, product, row,
                                                                      first + panel);
                                      });
  }
}

template <class Operand>
void decode(Operand whole, Index depth, Index panels, float* out) {
  Operand b = whole;
  for (Index panel = 0; panel < panels; ++panel) {
    for (Index step = 0; step < depth; ++step) {
      const Index at = panel * b.panel_stride + step * b.depth_stride;
      b.data = whole.data + at;
      for (Index v = 0; v < kPanelVectors; ++v)
        store(out + at + v * kLanes, read(b, v, step, panel));
    }
  }
}

float dot(const float* a, const float* b, Index count) {
  Floats sums(0);
  Index i = 0;
  for (; i + kLanes <= count; i += kLanes) sums = xsimd::fma(load(a + i), load(b + i), sums);
  if (i < count) sums = xsimd::fma(load_tail(a + i, count - i), load_tail(b + i, count - i), sums);
  return first_lane(sum_across(sums));
}

}  // namespace

void install_attention_products(AttentionKernels& table) {
  table.multiply = multiply<Right<float>>;
  table.multiply_halves = multiply<Right<Float16>>;
  table.multiply_keys = multiply<CodedKeys>;
  table.multiply_values = multiply<CodedValues>;
  table.decode_keys = decode<CodedKeys>;
  table.decode_values = decode<CodedValues>;
  table.dot = dot;
}

}  // namespace nybble::cpu::NYBBLE_ISA
