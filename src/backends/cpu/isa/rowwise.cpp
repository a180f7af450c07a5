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

// A row is normalized as (x - mean) * scale.
struct Moments {
  float mean;
  float scale;
};

Moments moments_of(const primitive::Norm& params, const float* x, Index count) {
  const auto size = static_cast<double>(count);
  const float mean = params.centered ? static_cast<float>(sum_of(x, count) / size) : 0;
  const double squares =
      sum_of(x, count, mean, [mean](Floats v) { return (v - mean) * (v - mean); });
  return {mean, static_cast<float>(1 / std::sqrt(squares / size + params.eps))};
}

void norm(const primitive::Norm& params, const float* x, const float* weight, const float* bias,
          float* y, Index count) {
  const Moments moments = moments_of(params, x, count);
  const float mean = moments.mean;
  const float scale = moments.scale;
  if (weight != nullptr) {
    map([=](Floats v, Floats w) { return (v - mean) * scale * w; }, y, count, x, weight);
  } else {
    map([=](Floats v) { return (v - mean) * scale; }, y, count, x);
  }
  if (bias != nullptr) map([](Floats v, Floats b) { return v + b; }, y, count, y, bias);
}

// With n the normalized row and g = t * weight, the gradient is (g - mean(g) - n mean(g n)) *
// scale.
void norm_gradient(const primitive::NormGradient& params, const float* x, const float* weight,
                   const float* t, float* out, Index count) {
  const Moments moments = moments_of(params.norm, x, count);
  const auto normalized = [moments](Floats v) { return (v - moments.mean) * moments.scale; };
  if (params.for_weight) {
    map([=](Floats total, Floats v, Floats c) { return total + c * normalized(v); }, out, count,
        out, x, t);
    return;
  }
  const auto mean_of = [&](const auto& term) {
    if (weight != nullptr) {
      map([=](Floats v, Floats c, Floats w) { return term(v, c * w); }, out, count, x, t, weight);
    } else {
      map(term, out, count, x, t);
    }
    return static_cast<float>(sum_of(out, count) / static_cast<double>(count));
  };
  const float along = mean_of([=](Floats v, Floats g) { return g * normalized(v); });
  const float level = mean_of([](Floats /*v*/, Floats g) { return g; });  // Leaves g in `out`.
  const float shift = params.norm.centered ? level : 0;
  map([=](Floats v, Floats g) { return (g - shift - normalized(v) * along) * moments.scale; }, out,
      count, x, out);
}

void swiglu_gradient(const float* gate, const float* up, const float* t, float* out, Index count) {
  const auto gradient = [](Floats x, Floats factor, Floats cotangent) {
    // The sigmoids of |x| and -|x|, neither of which overflows or cancels.
    const Floats tail = xsimd::exp(-xsimd::abs(x));
    const Floats high = 1.F / (1.F + tail);
    const Floats low = tail * high;
    return cotangent * factor * (xsimd::select(x < Floats(0), low, high) + high * low * x);
  };
  map(gradient, out, count, gate, up, t);
}

float peak_of(const float* x, Index count) {
  Floats peaks(-kInfinity);
  Index i = 0;
  for (; i + kLanes <= count; i += kLanes) peaks = xsimd::max(peaks, load(x + i));
  return max_lanes<float>(xsimd::max(peaks, load_tail(x + i, count - i, -kInfinity)));
}

float cross_entropy(const float* logits, Index count, Index target) {
  const float peak = peak_of(logits, count);
  const double total =
      sum_of(logits, count, -kInfinity, [peak](Floats v) { return xsimd::exp(v - peak); });
  return static_cast<float>(std::log(total) + (double{peak} - logits[target]));
}

void softmax(const float* x, float* y, Index count) {
  const float peak = peak_of(x, count);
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
  table.norm_gradient = norm_gradient;
  table.swiglu_gradient = swiglu_gradient;
  table.cross_entropy = cross_entropy;
  table.softmax = softmax;
  table.rotate = rotate;
}

}  // namespace nybble::cpu::NYBBLE_ISA
