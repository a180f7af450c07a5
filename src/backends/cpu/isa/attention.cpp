// Attention's masks and softmax, and the softmax's derivative.

#include <limits>
#include <numbers>

#include "backends/cpu/isa/attention_tiles.h"

namespace nybble::cpu::NYBBLE_ISA {
namespace {

using attention::kPeak;
using attention::kTotal;
using attention::States;

constexpr float kInfinity = std::numeric_limits<float>::infinity();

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

// What to subtract from scores. Where all are hidden, their own peak would give NaN.
Floats shift_for(Floats peak) { return xsimd::select(peak == Floats(-kInfinity), Floats(0), peak); }

// In both kinds of mask, a hidden key stays hidden whatever its score.
void add_mask(const float* mask, Index count, float* scores) {
  const auto add = [](Floats term, Floats score) {
    return xsimd::select(term <= Floats(primitive::kHidingMask), Floats(-kInfinity),
                         xsimd::fma(term, Floats(std::numbers::log2e_v<float>), score));
  };
  map(add, scores, count, mask, scores);
}

void apply_bool_mask(const std::uint8_t* __restrict mask, Index count, float* __restrict scores) {
  for (Index i = 0; i < count; ++i) {
    const float score = scores[i];
    scores[i] = mask[i] != 0 ? score : -kInfinity;
  }
}

void weigh(float* scores, Index stride, Index count, const States& all) {
  const States states = all;
  const auto summary = [&](Index row) {
    return states.data + row * (states.value_size + kPanel) + states.value_size;
  };
  // All peaks first: a row's exponentials would otherwise wait for its own.
  for (Index row = 0; row < states.rows; ++row) {
    Floats peaks(-kInfinity);
    for (Index i = 0; i < count; i += kLanes)
      peaks = xsimd::max(peaks, load(scores + row * stride + i));
    summary(row)[kPeak] = first_lane(max_across(peaks));
  }
  for (Index row = 0; row < states.rows; ++row, scores += stride) {
    const Floats shift = shift_for(Floats(summary(row)[kPeak]));
    Floats total(0);
    for (Index i = 0; i < count; i += kLanes) {
      const Floats weights = exp2(load(scores + i) - shift);
      store(scores + i, weights);
      total += weights;
    }
    summary(row)[kTotal] = first_lane(sum_across(total));
  }
}

void merge(const States& states, const float* next) {
  const Index size = states.value_size;
  float* state = states.data;
  for (Index row = states.rows; row > 0; --row, state += size + kPanel, next += size + kPanel) {
    const Floats old_peak(state[size + kPeak]);
    const Floats next_peak(next[size + kPeak]);
    const Floats peak = xsimd::max(old_peak, next_peak);
    const Floats keep = exp2(old_peak - shift_for(peak));
    const Floats take = exp2(next_peak - shift_for(peak));
    const auto blend = [&](Floats old, Floats added) {
      return xsimd::fma(old, keep, added * take);
    };
    for (Index i = 0; i < size; i += kLanes)
      store(state + i, blend(load(state + i), load(next + i)));
    state[size + kPeak] = first_lane(peak);
    state[size + kTotal] =
        first_lane(blend(Floats(state[size + kTotal]), Floats(next[size + kTotal])));
  }
}

void differentiate(const attention::RowTerms* terms, Index rows, Index count, float* scores,
                   float* gradients) {
  for (Index row = 0; row < rows; ++row) {
    const Floats shift(terms[row].normalizer.shift);
    const Floats factor(terms[row].normalizer.factor);
    const Floats mean(terms[row].mean);
    for (Index i = row * count; i < (row + 1) * count; i += kLanes) {
      const Floats weights = exp2(load(scores + i) - shift) * factor;
      store(scores + i, weights);
      if (gradients == nullptr) continue;
      // The gradient of a hidden key's weight need not be finite.
      store(gradients + i,
            xsimd::select(weights == Floats(0), Floats(0), weights * (load(gradients + i) - mean)));
    }
  }
}

bool all_finite(const attention::Rows& x) {
  Floats zeros(0);  // Or else NaN.
  for (Index row = 0; row < x.count; ++row) {
    Floats own(0);
    for (Index i = 0; i < x.size; i += kLanes)
      own = xsimd::fma(load(x.data + row * x.stride + i), Floats(0), own);
    zeros += own;
  }
  return first_lane(sum_across(zeros)) == 0;
}

}  // namespace

void install_attention(Kernels& table) {
  static const AttentionKernels kLoops = [] {
    AttentionKernels loops{.add_mask = add_mask,
                           .apply_bool_mask = apply_bool_mask,
                           .weigh = weigh,
                           .merge = merge,
                           .differentiate = differentiate,
                           .all_finite = all_finite};
    install_attention_products(loops);
    return loops;
  }();
  table.attention = &kLoops;
}

}  // namespace nybble::cpu::NYBBLE_ISA
