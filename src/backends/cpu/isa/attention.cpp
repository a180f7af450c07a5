#include <limits>

#include "backends/cpu/attention/kernels.h"
#include "backends/cpu/isa/simd.h"

namespace nybble::cpu::NYBBLE_ISA {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr Index kPrefetchDistance = 4096;
constexpr Index kAccumulators = 12;
constexpr Index kTileRows = kAccumulators / kPanelVectors;

// 2^x for x <= 0, within 3e-7 of it; zero below 2^-100, and NaN for NaN.
Floats exp2(Floats x) {
  // Adding this rounds to an integer, and leaves it, biased as an exponent, in the low bits.
  constexpr float kRounder = 0x1.8p23F + 127;
  const Floats rounded = x + kRounder;
  const Floats fraction = x - (rounded - kRounder);
  Floats power(1.3264727e-3F);
  for (const float coefficient : {9.6715129e-3F, 5.5507337e-2F, 0.24022242F, 0.69314698F, 1.F}) {
    power = xsimd::fma(power, fraction, Floats(coefficient));
  }
  const auto whole = std::bit_cast<Floats>(std::bit_cast<Vector<std::int32_t>>(rounded) << 23);
  return xsimd::select(x < Floats(-100), Floats(0), power * whole);
}

// A matrix of float32 or float16 whose columns come in panels.
template <class T>
struct Columns {
  const T* data;
  Index row_stride;
  Index panel_stride;
};

// c[kRows][kPanels * kPanel] = a[kRows][depth] b. Each output is one chain of FMAs along depth.
template <Index kRows, Index kPanels, class T>
[[gnu::noinline]] void multiply(const float* a, Index a_stride, Columns<T> b, Index depth, float* c,
                                Index c_stride) {
  constexpr Index kVectors = kPanels * kPanelVectors;
  Floats sums[kRows][kVectors];
  NYBBLE_UNROLL
  for (auto& row : sums) {
    NYBBLE_UNROLL
    for (Floats& sum : row) sum = Floats(0);
  }
  for (Index k = 0; k < depth; ++k, b.data += b.row_stride) {
    if constexpr (HalfFloat<T>) {  // Read from the cache itself, which is in memory.
      for (Index panel = 0; panel < kPanels; ++panel)
        prefetch(b.data + panel * b.panel_stride, kPrefetchDistance, 1);
    }
    NYBBLE_UNROLL
    for (Index i = 0; i < kRows * kVectors; ++i) {
      // The shorter side varies fastest, so that it is the one held in the spare registers.
      const Index r = kVectors <= kRows ? i / kVectors : i % kRows;
      const Index v = kVectors <= kRows ? i % kVectors : i / kRows;
      const T* column = b.data + v / kPanelVectors * b.panel_stride + v % kPanelVectors * kLanes;
      sums[r][v] = xsimd::fma(Floats(a[r * a_stride + k]), load(column), sums[r][v]);
    }
  }
  NYBBLE_UNROLL
  for (Index r = 0; r < kRows; ++r) {
    NYBBLE_UNROLL
    for (Index v = 0; v < kVectors; ++v) store(c + r * c_stride + v * kLanes, sums[r][v]);
  }
}

// As above for any number of panels, two at a time where few rows leave the registers for it.
template <Index kRows, class T>
void multiply_panels(const float* a, Index a_stride, Columns<T> b, Index depth, Index panels,
                     float* c, Index c_stride) {
  constexpr Index kAtOnce = 2 * kRows <= kTileRows ? 2 : 1;
  for (; panels >= kAtOnce; panels -= kAtOnce) {
    multiply<kRows, kAtOnce>(a, a_stride, b, depth, c, c_stride);
    b.data += kAtOnce * b.panel_stride;
    c += kAtOnce * kPanel;
  }
  if (panels > 0) multiply<kRows, 1>(a, a_stride, b, depth, c, c_stride);
}

// Turns a row's `count` scores into weights, and writes their maximum and total.
void weigh(float* scores, const float* bias, Index count, float* peak_and_total) {
  if (bias != nullptr) {
    // A hidden key stays hidden whatever its score.
    const auto add = [](Floats s, Floats b) {
      return xsimd::select(b == Floats(-kInfinity), b, s + b);
    };
    map(add, scores, count, scores, bias);
  }
  const Index padded = round_up(count, kLanes);
  for (Index i = count; i < padded; ++i) scores[i] = -kInfinity;

  Floats peaks(-kInfinity);
  for (Index i = 0; i < padded; i += kLanes) peaks = xsimd::max(peaks, load(scores + i));
  const auto peak = max_lanes<float>(peaks);
  const Floats shift(peak == -kInfinity ? 0 : peak);
  Floats total(0);
  for (Index i = 0; i < padded; i += kLanes) {
    const Floats weights = exp2(load(scores + i) - shift);
    store(scores + i, weights);
    total += weights;
  }
  peak_and_total[0] = peak;
  peak_and_total[1] = sum_lanes<float>(total);
}

template <Index kRows, class T>
void attend_rows(const AttentionTile& tile, Index first, float* states) {
  const Index* visible = tile.visible + first;
  const Index value_size = tile.value_size;
  const Index state_size = attention_state_size(value_size);
  const auto* values = static_cast<const T*>(tile.values);

  alignas(64) float scores[kRows * kKeyTile];
  const Columns<T> keys{static_cast<const T*>(tile.keys), kPanel, tile.key_size * kPanel};
  multiply_panels<kRows>(tile.queries + first * tile.key_size, tile.key_size, keys, tile.key_size,
                         ceil_div(visible[kRows - 1], kPanel), scores, kKeyTile);
  for (Index r = 0; r < kRows; ++r) {
    const float* bias = tile.bias != nullptr ? tile.bias + (first + r) * kKeyTile : nullptr;
    weigh(scores + r * kKeyTile, bias, visible[r], states + r * state_size + value_size);
  }

  // Rows go together over the keys that all see, and on alone. A weight of zero would not do for
  // the others: an infinite value there would reach rows that come before it.
  multiply_panels<kRows>(scores, kKeyTile, Columns<T>{values, value_size, kPanel}, visible[0],
                         value_size / kPanel, states, state_size);
  for (Index r = 1; r < kRows; ++r) {
    float* sums = states + r * state_size;
    for (Index key = visible[0]; key < visible[r]; ++key) {
      const Floats weight(scores[r * kKeyTile + key]);
      for (Index d = 0; d < value_size; d += kLanes) {
        store(sums + d, xsimd::fma(weight, load(values + key * value_size + d), load(sums + d)));
      }
    }
  }
}

void attend(const AttentionTile& tile, float* states) {
  for (Index row = 0; row < tile.rows; row += kTileRows) {
    float* out = states + row * attention_state_size(tile.value_size);
    with_constant<kTileRows>(tile.rows - row, [&]<Index kRows>() {
      (tile.half ? attend_rows<kRows, Float16> : attend_rows<kRows, float>)(tile, row, out);
    });
  }
}

void merge(float* state, const float* next, Index value_size) {
  const float old_peak = state[value_size];
  const float next_peak = next[value_size];
  const float peak = old_peak > next_peak ? old_peak : next_peak;
  const float shift = peak == -kInfinity ? 0 : peak;
  const Floats keep = exp2(Floats(old_peak - shift));
  const Floats take = exp2(Floats(next_peak - shift));
  const auto blend = [&](Floats old, Floats added) { return xsimd::fma(old, keep, added * take); };
  map(blend, state, value_size, state, next);
  state[value_size] = peak;
  map(blend, state + value_size + 1, 1, state + value_size + 1, next + value_size + 1);
}

}  // namespace

void install_attention(Kernels& table) {
  static constexpr AttentionKernels kLoops{attend, merge};
  table.attention = &kLoops;
}

}  // namespace nybble::cpu::NYBBLE_ISA
