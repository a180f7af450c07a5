// Products summed in floats. Each output is one chain of multiply-adds in the order of K.

#include <algorithm>
#include <complex>

#include "backends/cpu/isa/tile.h"

namespace nybble::cpu::NYBBLE_ISA {
namespace {

// With 32 registers, a tile is four vectors wide, so that each broadcast serves four times.
template <class T>
constexpr Index kTilePanels = kLanes == kPanel ? 4 * kLanesOf<T> / kPanel : 1;
template <class T>
constexpr Index kTileRows = kSumRegisters * kLanesOf<T> / (kTilePanels<T> * kPanel);

template <class T, Index kRows, Index kPanels>
[[gnu::noinline]] void multiply_tile(const TileWork& work) {
  constexpr Index kPerPanel = kPanel / kLanesOf<T>;
  constexpr Index kVectors = kPanels * kPerPanel;
  const auto sums_of = [out = static_cast<T*>(work.sums)](Index i) {
    return out + i / kVectors * kStrip + i % kVectors * kLanesOf<T>;
  };
  Vector<T> sums[kRows * kVectors];
  NYBBLE_UNROLL
  for (Index i = 0; i < kRows * kVectors; ++i) sums[i] = load(sums_of(i));
  for_each_fetching(work.steps, work.ahead, [&](Index k) NYBBLE_INLINE {
    NYBBLE_UNROLL
    for (Index i = 0; i < kRows * kVectors; ++i) {
      const T* panel = static_cast<const T*>(work.panels[i % kVectors / kPerPanel]);
      const Vector<T> weights = load(panel + k * kPanel + i % kPerPanel * kLanesOf<T>);
      sums[i] = xsimd::fma(Vector<T>(left_row<T>(work, i / kVectors)[k]), weights, sums[i]);
    }
  });
  NYBBLE_UNROLL
  for (Index i = 0; i < kRows * kVectors; ++i) store(sums_of(i), sums[i]);
}

template <class T>
void multiply_real(const TileWork& work) {
  with_tile_size<kTileRows<T>, kTilePanels<T>>(
      work, [&]<Index kRows, Index kPanels>() { multiply_tile<T, kRows, kPanels>(work); });
}

// One row. The panel is scaled by the row's real and imaginary parts apart, and the two sums are
// combined at the end, so the loop has no shuffle.
template <class T>
void multiply_complex(const TileWork& work) {
  constexpr Index kVectors = std::min<Index>(4, 2 * kPanel / kLanesOf<T>);
  constexpr Index kWidth = kVectors * kLanesOf<T>;
  const T* a = left_row<T>(work, 0);
  for (Index first = 0; first < 2 * kPanel; first += kWidth) {
    const T* b = static_cast<const T*>(work.panels[0]) + first;
    Vector<T> parts[2 * kVectors];
    for (Vector<T>& part : parts) part = Vector<T>(0);
    for (Index k = 0; k < work.steps; ++k, b += 2 * kPanel) {
      NYBBLE_UNROLL
      for (Index i = 0; i < 2 * kVectors; ++i) {
        const Vector<T> weights = load(b + i % kVectors * kLanesOf<T>);
        parts[i] = xsimd::fma(Vector<T>(a[2 * k + i / kVectors]), weights, parts[i]);
      }
    }
    T by_part[2 * kWidth];
    for (Index i = 0; i < 2 * kVectors; ++i) store(by_part + i * kLanesOf<T>, parts[i]);
    T* out = static_cast<T*>(work.sums) + first;
    for (Index i = 0; i < kWidth; i += 2) {
      out[i] += by_part[i] - by_part[kWidth + i + 1];
      out[i + 1] += by_part[i + 1] + by_part[kWidth + i];
    }
  }
}

// One row. Unsigned, so that overflow wraps.
void multiply_int64(const TileWork& work) {
  const auto* a = left_row<std::uint64_t>(work, 0);
  const auto* b = static_cast<const std::uint64_t*>(work.panels[0]);
  auto* __restrict out = static_cast<std::uint64_t*>(work.sums);
  for (Index k = 0, steps = work.steps; k < steps; ++k) {
    for (Index i = 0; i < kPanel; ++i) out[i] += a[k] * b[k * kPanel + i];
  }
}

Tile dense_tile(DType dtype) {
  const auto tile = [size = itemsize(dtype)](Index rows, Index panels, auto multiply) {
    // A wide tile reads its panels from the second-level cache, and a narrow one from the first.
    return Tile{.rows = rows,
                .panels = panels,
                .step = 1,
                .chunk_steps = (panels > 1 ? 4096 : 1024) / size,
                .block_rows = (panels > 1 ? 4096 : 1056) / size,
                .row_bytes = size,
                .panel_bytes = kPanel * size,
                .sum_bytes = size,
                .multiply = multiply};
  };
  switch (dtype) {
    case DType::kFloat32:
      return tile(kTileRows<float>, kTilePanels<float>, multiply_real<float>);
    case DType::kFloat64:
      return tile(kTileRows<double>, kTilePanels<double>, multiply_real<double>);
    case DType::kComplex64:
      return tile(1, 1, multiply_complex<float>);
    case DType::kComplex128:
      return tile(1, 1, multiply_complex<double>);
    default:
      return tile(1, 1, multiply_int64);
  }
}

template <class Weight>
void stream(const void* row, const PanelRun& panels, void* out) {
  const auto* x = static_cast<const float*>(row);
  const Index panel_size = panels.steps * kPanel;
  for_distant_panels<std::min<Index>(kLanes / 2, 4)>(
      panels.count, [&]<Index kCount>(Index first, Index spacing) {
        const Weight* w = reinterpret_cast<const Weight*>(panels.data) + first * panel_size;
        Floats sums[kCount][kPanelVectors];
        for (auto& panel : sums) {
          for (Floats& sum : panel) sum = Floats(0);
        }
        for (Index k = 0; k < panels.steps; ++k, w += kPanel) {
          NYBBLE_UNROLL
          for (Index p = 0; p < kCount; ++p) {
            const Weight* step = w + p * spacing * panel_size;
            prefetch(step, 768, 1);
            NYBBLE_UNROLL
            for (Index v = 0; v < kPanelVectors; ++v) {
              sums[p][v] = xsimd::fma(Floats(x[k]), load(step + v * kLanes), sums[p][v]);
            }
          }
        }
        for (Index p = 0; p < kCount; ++p) {
          float* panel = static_cast<float*>(out) + (first + p * spacing) * kPanel;
          for (Index v = 0; v < kPanelVectors; ++v) store(panel + v * kLanes, sums[p][v]);
        }
      });
}

template <class Weight>
void column_stream(const float* x, ByteRows weights, Index depth, Index count, float* sums) {
  const auto add_rows = [&]<Index kRows>(Index first) {
    for (Index i = 0; i < count; i += kLanes) {
      Floats sum = load(sums + i);
      NYBBLE_UNROLL
      for (Index k = 0; k < kRows; ++k) {
        const auto* row =
            reinterpret_cast<const Weight*>(weights.data + (first + k) * weights.stride);
        sum = xsimd::fma(Floats(x[first + k]), load(row + i), sum);
      }
      store(sums + i, sum);
    }
  };
  constexpr Index kStreams = 8;
  std::memset(sums, 0, static_cast<std::size_t>(count) * sizeof *sums);
  Index k = 0;
  for (; k + kStreams <= depth; k += kStreams) add_rows.template operator()<kStreams>(k);
  for (; k < depth; ++k) add_rows.template operator()<1>(k);
}

template <class Half>
void widen_panel(const std::byte* packed, Index steps, const OuterScales& /*outer*/, float* out) {
  const auto* halves = reinterpret_cast<const Half*>(packed);
  for (Index i = 0; i < steps * kPanel; i += kLanes) store(out + i, load(halves + i));
}

}  // namespace

void install_float_products(Kernels& table) {
  table.dense_tile = dense_tile;
  table.f32.float_stream = stream<float>;
  table.f16.float_stream = stream<Float16>;
  table.bf16.float_stream = stream<BFloat16>;
  table.f32.column_stream = column_stream<float>;
  table.f16.column_stream = column_stream<Float16>;
  table.bf16.column_stream = column_stream<BFloat16>;
  table.f16.to_floats = widen_panel<Float16>;
  table.bf16.to_floats = widen_panel<BFloat16>;
}

}  // namespace nybble::cpu::NYBBLE_ISA
