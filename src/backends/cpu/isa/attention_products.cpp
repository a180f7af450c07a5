// Attention's float products.

#include "backends/cpu/isa/attention_tiles.h"

namespace nybble::cpu::NYBBLE_ISA {
namespace {

using attention::Left;
using attention::Product;
using attention::Right;

// In bytes: past the panels that one tile reads together, for a head size of 64.
constexpr Index kPrefetchDistance = kLanes == 16 ? 8192 : 4096;

template <Index kRows, Index kPanels, class T>
[[gnu::noinline]] void multiply_tile(const Left<float>& left, const Right<T>& whole,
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
  Right<T> b = whole;
  b.data += panel * b.panel_stride;
  for (Index k = product.depth; k > 0; --k, a += left.depth_stride, b.data += b.depth_stride) {
    if constexpr (HalfFloat<T>) {  // Read from the KV cache itself, which is in memory.
      for (Index p = 0; p < kPanels; ++p)
        prefetch(b.data + p * b.panel_stride, kPrefetchDistance, 1);
    }
    NYBBLE_UNROLL
    for (Index i = 0; i < kRows * kVectors; ++i) {
      // The shorter side varies fastest, so that it is the one held in the spare registers.
      const Index r = kVectors <= kRows ? i / kVectors : i % kRows;
      const Index v = kVectors <= kRows ? i % kVectors : i / kRows;
      sums[r][v] = xsimd::fma(Floats(a[r * left.row_stride]), load(vector_at(b, v)), sums[r][v]);
    }
  }

  NYBBLE_UNROLL
  for (Index i = 0; i < kRows * kVectors; ++i)
    store(out + i / kVectors * stride + i % kVectors * kLanes, sums[i / kVectors][i % kVectors]);
}

template <class T>
void multiply(Left<float> left, Right<T> right, const Product& product) {
  for (Index first = 0; first < product.panels; first += kChunkPanels) {
    const Index rest = product.panels - first;
    for_register_tiles<kSumRegisters>(product.rows, rest < kChunkPanels ? rest : kChunkPanels,
                                      [&]<Index kRows, Index kPanels>(Index row, Index panel) {
                                        multiply_tile<kRows, kPanels>(left, right, product, row,
                                                                      first + panel);
                                      });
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
  table.multiply = multiply<float>;
  table.multiply_halves = multiply<Float16>;
  table.dot = dot;
}

}  // namespace nybble::cpu::NYBBLE_ISA
