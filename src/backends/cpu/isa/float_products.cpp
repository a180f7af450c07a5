// Products summed in floats. Each output is one chain of multiply-adds in the order of K.

#include <algorithm>
#include <complex>

#include "backends/cpu/isa/simd.h"
#include "backends/cpu/packed_blocks.h"

namespace nybble::cpu::NYBBLE_ISA {
namespace {

template <class T>
constexpr Index kTileRows = kSumRegisters * kLanesOf<T> / kPanel;

template <class T, Index kRows>
void multiply_rows(const T* left, const T* panel, Index steps, T* out) {
  constexpr Index kVectors = kPanel / kLanesOf<T>;
  Vector<T> sums[kRows * kVectors];
  NYBBLE_UNROLL
  for (Index i = 0; i < kRows * kVectors; ++i) sums[i] = load(out + i * kLanesOf<T>);
#pragma GCC unroll 2
  for (Index k = 0; k < steps; ++k, left += kTileRows<T>, panel += kPanel) {
    NYBBLE_UNROLL
    for (Index i = 0; i < kRows * kVectors; ++i) {
      const Vector<T> weights = load(panel + i % kVectors * kLanesOf<T>);
      sums[i] = xsimd::fma(Vector<T>(left[i / kVectors]), weights, sums[i]);
    }
  }
  NYBBLE_UNROLL
  for (Index i = 0; i < kRows * kVectors; ++i) store(out + i * kLanesOf<T>, sums[i]);
}

template <class T>
void multiply_real(const void* left, const void* panel, Index steps, Index rows, void* sums) {
  with_constant<kTileRows<T>>(rows, [&]<Index kRows>() {
    multiply_rows<T, kRows>(static_cast<const T*>(left), static_cast<const T*>(panel), steps,
                            static_cast<T*>(sums));
  });
}

// One row. The panel is scaled by the row's real and imaginary parts apart, and the two sums are
// combined at the end, so the loop has no shuffle.
template <class T>
void multiply_complex(const void* left, const void* panel, Index steps, Index /*rows*/,
                      void* sums) {
  constexpr Index kVectors = std::min<Index>(4, 2 * kPanel / kLanesOf<T>);
  constexpr Index kWidth = kVectors * kLanesOf<T>;
  const auto* a = static_cast<const T*>(left);
  for (Index first = 0; first < 2 * kPanel; first += kWidth) {
    const T* b = static_cast<const T*>(panel) + first;
    Vector<T> parts[2 * kVectors];
    for (Vector<T>& part : parts) part = Vector<T>(0);
    for (Index k = 0; k < steps; ++k, b += 2 * kPanel) {
      NYBBLE_UNROLL
      for (Index i = 0; i < 2 * kVectors; ++i) {
        const Vector<T> weights = load(b + i % kVectors * kLanesOf<T>);
        parts[i] = xsimd::fma(Vector<T>(a[2 * k + i / kVectors]), weights, parts[i]);
      }
    }
    T by_part[2 * kWidth];
    for (Index i = 0; i < 2 * kVectors; ++i) store(by_part + i * kLanesOf<T>, parts[i]);
    T* out = static_cast<T*>(sums) + first;
    for (Index i = 0; i < kWidth; i += 2) {
      out[i] += by_part[i] - by_part[kWidth + i + 1];
      out[i + 1] += by_part[i + 1] + by_part[kWidth + i];
    }
  }
}

// One row. Unsigned, so that overflow wraps.
void multiply_int64(const void* left, const void* panel, Index steps, Index /*rows*/, void* sums) {
  const auto* a = static_cast<const std::uint64_t*>(left);
  const auto* b = static_cast<const std::uint64_t*>(panel);
  auto* __restrict out = static_cast<std::uint64_t*>(sums);
  for (Index k = 0; k < steps; ++k) {
    for (Index i = 0; i < kPanel; ++i) out[i] += a[k] * b[k * kPanel + i];
  }
}

Tile dense_tile(DType dtype) {
  const auto tile = [size = itemsize(dtype)](Index rows, auto multiply) {
    return Tile{.rows = rows,
                .step = 1,
                .chunk_steps = 1024 / size,
                .row_bytes = size,
                .panel_bytes = kPanel * size,
                .sum_bytes = size,
                .multiply = multiply};
  };
  switch (dtype) {
    case DType::kFloat32:
      return tile(kTileRows<float>, multiply_real<float>);
    case DType::kFloat64:
      return tile(kTileRows<double>, multiply_real<double>);
    case DType::kComplex64:
      return tile(1, multiply_complex<float>);
    case DType::kComplex128:
      return tile(1, multiply_complex<double>);
    default:
      return tile(1, multiply_int64);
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

template <class Half>
void widen_panel(const std::byte* packed, Index steps, const float* /*row_scales*/, float* out) {
  const auto* halves = reinterpret_cast<const Half*>(packed);
  for (Index i = 0; i < steps * kPanel; i += kLanes) store(out + i, load(halves + i));
}

// A lane's word holds its output's next four bytes, so shifts alone put the codes in place.
template <class Step>
void decode_panel(const std::byte* packed, Index steps, const float* row_scales, float* out) {
  using Words = Vector<std::int32_t>;
  constexpr Index kGroups = std::extent_v<decltype(Step::codes)>;
  for (const Step* step = reinterpret_cast<const Step*>(packed); steps > 0; --steps, ++step) {
    for (Index lane = 0; lane < kPanel; lane += kLanes) {
      Floats scales = load(row_scales + lane);
      if constexpr (HasBlockScales<Step>) scales = load(step->scales + lane);
      const auto put = [&](Index k, Words codes) {
        store(out + k * kPanel + lane, xsimd::to_float(codes) * scales);
      };
      NYBBLE_UNROLL
      for (Index group = 0; group < kGroups; ++group) {
        Words words;
        std::memcpy(static_cast<void*>(&words), step->codes[group][lane], sizeof words);
        NYBBLE_UNROLL
        for (int byte = 0; byte < 4; ++byte) {
          if constexpr (std::is_same_v<Step, Q4Step>) {
            put(4 * group + byte, ((words >> (8 * byte)) & Words(15)) - Words(8));
            put(4 * group + byte + 16, ((words >> (8 * byte + 4)) & Words(15)) - Words(8));
          } else {
            put(4 * group + byte, (words << (24 - 8 * byte)) >> 24);
          }
        }
      }
    }
    out += kBlock * kPanel;
  }
}

}  // namespace

void install_float_products(Kernels& table) {
  table.dense_tile = dense_tile;
  table.f32.float_stream = stream<float>;
  table.f16.float_stream = stream<Float16>;
  table.bf16.float_stream = stream<BFloat16>;
  table.f16.to_floats = widen_panel<Float16>;
  table.bf16.to_floats = widen_panel<BFloat16>;
  table.q4_0.to_floats = decode_panel<Q4Step>;
  table.q8_0.to_floats = decode_panel<Q8Step>;
  table.int8.to_floats = decode_panel<Int8Step>;
}

}  // namespace nybble::cpu::NYBBLE_ISA
