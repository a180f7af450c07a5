// The loops between floats and element codes. Each value takes the operations that its format's
// definition names and no others, so every instruction set gives the same bits.

#include "formats/elements.h"

#include <functional>
#include <utility>

#include "backends/cpu/isa/simd.h"

namespace nybble::cpu::NYBBLE_ISA {
namespace {

using Words = Vector<std::int32_t>;

std::int32_t peak_bits(const float* x, Index count, std::int32_t peak) {
  for (Index i = 0; i < count; ++i) peak = std::max(peak, magnitude_bits(x[i]));
  return peak;
}

// The larger of each two neighbouring lanes, of `a` and then of `b`.
Words pairwise_max(Words a, Words b) {
  using Lanes [[gnu::vector_size(sizeof(Words))]] = std::int32_t;
  const auto every_second = [&]<std::size_t... kLane>(auto first, std::index_sequence<kLane...>) {
    return std::bit_cast<Words>(__builtin_shufflevector(
        std::bit_cast<Lanes>(a), std::bit_cast<Lanes>(b), (2 * kLane + first())...));
  };
  constexpr std::make_index_sequence<kLanes> kEachLane;
  return xsimd::max(every_second(std::false_type{}, kEachLane),
                    every_second(std::true_type{}, kEachLane));
}

// The peaks of kLanes blocks at once. Each round halves the lanes that a block has and doubles the
// blocks that a vector holds, so no block needs a reduction of its own.
Words block_peaks(const float* x, Index block) {
  Words peaks[kLanes];
  NYBBLE_UNROLL
  for (Index b = 0; b < kLanes; ++b) peaks[b] = Words(0);
  for (Index i = 0; i < block; i += kLanes) {
    NYBBLE_UNROLL
    for (Index b = 0; b < kLanes; ++b) {
      const auto bits = xsimd::bitwise_cast<Words>(xsimd::abs(load(x + b * block + i)));
      peaks[b] = xsimd::max(peaks[b], bits);
    }
  }
  NYBBLE_UNROLL
  for (Index half = kLanes / 2; half > 0; half /= 2) {
    NYBBLE_UNROLL
    for (Index b = 0; b < half; ++b) peaks[b] = pairwise_max(peaks[2 * b], peaks[2 * b + 1]);
  }
  return peaks[0];
}

void raise_peaks(const float* x, Index count, Index block, float* peaks) {
  const Index group = kLanes * block;
  for (; block % kLanes == 0 && count >= group; count -= group, x += group, peaks += kLanes) {
    const Words raised = xsimd::max(xsimd::bitwise_cast<Words>(load(peaks)), block_peaks(x, block));
    store(peaks, xsimd::bitwise_cast<Floats>(raised));
  }
  for (; count > 0; count -= block, x += block, ++peaks) {
    *peaks = std::bit_cast<float>(peak_bits(x, std::min(block, count), magnitude_bits(*peaks)));
  }
}

template <class Combine>
void map_blocks(const float* x, Index count, const BlockFactors& factors, float* out) {
  const float* factor = factors.values;
  for (Index length = factors.block - factors.skipped; count > 0; length = factors.block) {
    length = std::min(length, count);
    const Floats operand(*factor++);
    map<float>([&](Floats values) { return Combine{}(values, operand); }, out, length, x);
    x += length;
    out += length;
    count -= length;
  }
}

template <Element kElement>
void encode(const float* __restrict x, Index count, std::uint8_t* __restrict codes) {
  for (Index i = 0; i < count; ++i) {
    codes[i] = static_cast<std::uint8_t>(encode_element<kElement>(x[i]));
  }
}

template <Element kElement>
void decode(const std::uint8_t* __restrict codes, Index count, float* __restrict out) {
  for (Index i = 0; i < count; ++i) out[i] = decode_element<kElement>(codes[i]);
}

void round_at_random(const std::uint8_t* __restrict random, Index count, float* __restrict x) {
  for (Index i = 0; i < count; ++i) x[i] = round_stochastically(x[i], random[i]);
}

void pack_codes(int bits, const std::uint8_t* __restrict codes, Index groups,
                std::uint8_t* __restrict out) {
  if (bits == 4) {
    for (Index i = 0; i < groups; ++i) out[i] = codes[2 * i] | codes[2 * i + 1] << 4;
    return;
  }
  for (Index i = 0; i < groups; ++i) {
    out[3 * i] = codes[4 * i] | codes[4 * i + 1] << 6;
    out[3 * i + 1] = codes[4 * i + 1] >> 2 | codes[4 * i + 2] << 4;
    out[3 * i + 2] = codes[4 * i + 2] >> 4 | codes[4 * i + 3] << 2;
  }
}

void unpack_codes(int bits, const std::uint8_t* __restrict bytes, Index groups,
                  std::uint8_t* __restrict codes) {
  if (bits == 4) {
    for (Index i = 0; i < groups; ++i) {
      codes[2 * i] = bytes[i] & 15;
      codes[2 * i + 1] = bytes[i] >> 4;
    }
    return;
  }
  for (Index i = 0; i < groups; ++i) {
    codes[4 * i] = bytes[3 * i] & 63;
    codes[4 * i + 1] = (bytes[3 * i] >> 6 | bytes[3 * i + 1] << 2) & 63;
    codes[4 * i + 2] = (bytes[3 * i + 1] >> 4 | bytes[3 * i + 2] << 4) & 63;
    codes[4 * i + 3] = bytes[3 * i + 2] >> 2;
  }
}

ElementLoops loops_for(Element element) {
  return visit_element(
      element, []<Element kElement>() { return ElementLoops{encode<kElement>, decode<kElement>}; });
}

}  // namespace

void install_elements(Kernels& table) {
  table.elements = {.raise_peaks = raise_peaks,
                    .multiply = map_blocks<std::multiplies<>>,
                    .divide = map_blocks<std::divides<>>,
                    .subtract = map_blocks<std::minus<>>,
                    .round_at_random = round_at_random,
                    .loops_for = loops_for,
                    .pack = pack_codes,
                    .unpack = unpack_codes};
}

}  // namespace nybble::cpu::NYBBLE_ISA
