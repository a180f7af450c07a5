#include <cmath>
#include <limits>

#include "backends/cpu/isa/simd.h"

namespace nybble::cpu::NYBBLE_ISA {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

// The sum of term(x[i]). `term(fill)` must be zero. Chunks are added up in double, so that the
// error does not grow with the row.
template <class Term>
double sum_of(const float* x, Index count, float fill, const Term& term) {
  constexpr Index kChunk = 1024;
  double total = 0;
  for (Index i = 0; i < count;) {
    const Index end = count - i < kChunk ? count : i + kChunk;
    Floats even(0);
    Floats odd(0);
    for (; i + 2 * kLanes <= end; i += 2 * kLanes) {
      even += term(load(x + i));
      odd += term(load(x + i + kLanes));
    }
    for (; i < end; i += kLanes) even += term(load_tail(x + i, end - i, fill));
    total += sum_lanes<float>(even + odd);
  }
  return total;
}

double sum_of(const float* x, Index count) {
  return sum_of(x, count, 0, [](Floats v) { return v; });
}

void norm(const primitive::Norm& params, const float* x, const float* weight, const float* bias,
          float* y, Index count) {
  const auto size = static_cast<double>(count);
  const float mean = params.centered ? static_cast<float>(sum_of(x, count) / size) : 0;
  const double squares =
      sum_of(x, count, mean, [mean](Floats v) { return (v - mean) * (v - mean); });
  const auto scale = static_cast<float>(1 / std::sqrt(squares / size + params.eps));
  if (weight != nullptr) {
    map([=](Floats v, Floats w) { return (v - mean) * scale * w; }, y, count, x, weight);
  } else {
    map([=](Floats v) { return (v - mean) * scale; }, y, count, x);
  }
  if (bias != nullptr) map([](Floats v, Floats b) { return v + b; }, y, count, y, bias);
}

void softmax(const float* x, float* y, Index count) {
  Floats peaks(-kInfinity);
  Index i = 0;
  for (; i + kLanes <= count; i += kLanes) peaks = xsimd::max(peaks, load(x + i));
  const auto peak = max_lanes<float>(xsimd::max(peaks, load_tail(x + i, count - i, -kInfinity)));
  map([peak](Floats v) { return xsimd::exp(v - peak); }, y, count, x);
  const auto scale = static_cast<float>(1 / sum_of(y, count));
  map([scale](Floats v) { return v * scale; }, y, count, y);
}

void rotate(RopePairing pairing, const float* __restrict x, const float* cos, const float* sin,
            float* __restrict y, Index pairs) {
  const auto turn = [&](Index pair, Index first, Index second) {
    y[first] = x[first] * cos[pair] - x[second] * sin[pair];
    y[second] = x[second] * cos[pair] + x[first] * sin[pair];
  };
  if (pairing == RopePairing::kAdjacent) {
    for (Index i = 0; i < pairs; ++i) turn(i, 2 * i, 2 * i + 1);
  } else {
    for (Index i = 0; i < pairs; ++i) turn(i, i, i + pairs);
  }
}

}  // namespace

void install_rowwise(Kernels& table) {
  table.norm = norm;
  table.softmax = softmax;
  table.rotate = rotate;
}

}  // namespace nybble::cpu::NYBBLE_ISA
