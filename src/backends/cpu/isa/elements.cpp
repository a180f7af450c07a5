// The loops between floats and element codes. Each value takes the operations that its format's
// definition names and no others, so every instruction set gives the same bits.

#include "formats/elements.h"

#include <array>
#include <functional>
#include <utility>

#include "backends/cpu/isa/simd.h"

namespace nybble::cpu::NYBBLE_ISA {
namespace {

using Words = Vector<std::int32_t>;
using FloatLanes [[gnu::vector_size(sizeof(Floats))]] = float;
using WordLanes = BitsOf<FloatLanes>;

// Codes change width this many at a time, which fills a vector of bytes.
constexpr Index kRun = 4 * kLanes;

WordLanes widen_bytes(const std::uint8_t* from) {
#if defined(__AVX512F__)
  return std::bit_cast<WordLanes>(
      _mm512_cvtepu8_epi32(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from))));
#elif defined(__AVX2__)
  return std::bit_cast<WordLanes>(_mm256_cvtepu8_epi32(_mm_loadu_si64(from)));
#else
  WordLanes words{};
  for (Index i = 0; i < kLanes; ++i) words[i] = from[i];
  return words;
#endif
}

// Each word is below 256.
void narrow_to_bytes(const Words (&words)[4], std::uint8_t* to) {
#if defined(__AVX512F__)
  // Packing works within 128 bits, which leaves groups of four bytes out of order.
  const __m512i order = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
  const __m512i bytes = _mm512_packus_epi16(_mm512_packus_epi32(words[0], words[1]),
                                            _mm512_packus_epi32(words[2], words[3]));
  _mm512_storeu_si512(to, _mm512_permutexvar_epi32(order, bytes));
#elif defined(__AVX2__)
  const __m256i order = _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7);
  const __m256i bytes = _mm256_packus_epi16(_mm256_packus_epi32(words[0], words[1]),
                                            _mm256_packus_epi32(words[2], words[3]));
  _mm256_storeu_si256(reinterpret_cast<__m256i*>(to), _mm256_permutevar8x32_epi32(bytes, order));
#else
  const auto flat = std::bit_cast<std::array<std::int32_t, kRun>>(words);
  for (Index i = 0; i < kRun; ++i) to[i] = static_cast<std::uint8_t>(flat[i]);
#endif
}

std::int32_t peak_bits(const float* x, Index count, std::int32_t peak) {
  Index i = 0;
  if (count >= kRun) {
    constexpr Index kPrefetchDistance = 4096;
    WordLanes peaks[4] = {};
    for (; i + kRun <= count; i += kRun) {
      prefetch<2>(x + i, kPrefetchDistance, kRun * sizeof(float));
      NYBBLE_UNROLL
      for (Index v = 0; v < 4; ++v) {
        peaks[v] =
            at_least(peaks[v], magnitude_bits(std::bit_cast<FloatLanes>(load(x + i + v * kLanes))));
      }
    }
    const WordLanes all = at_least(at_least(peaks[0], peaks[1]), at_least(peaks[2], peaks[3]));
    for (Index lane = 0; lane < kLanes; ++lane) peak = at_least(peak, all[lane]);
  }
  for (; i < count; ++i) peak = at_least(peak, magnitude_bits(x[i]));
  return peak;
}

// The larger of each two neighbouring lanes, of `a` and then of `b`.
Words pairwise_max(Words a, Words b) {
  const auto every_second = [&]<std::size_t... kLane>(auto first, std::index_sequence<kLane...>) {
    return std::bit_cast<Words>(__builtin_shufflevector(
        std::bit_cast<WordLanes>(a), std::bit_cast<WordLanes>(b), (2 * kLane + first())...));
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
  for (Words& peak : peaks) peak = Words(0);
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
  // The commonest blocks are too short to pay for a loop of their own.
  const auto map_whole = [&]<Index kSize>(std::integral_constant<Index, kSize>) {
    if (factors.block != kSize || factors.skipped != 0) return;
    for (; count >= kSize; count -= kSize, x += kSize, out += kSize) {
      const Floats operand(*factor++);
      NYBBLE_UNROLL
      for (Index i = 0; i < kSize; i += kLanes)
        store<float>(out + i, Combine{}(load(x + i), operand));
    }
  };
  map_whole(std::integral_constant<Index, 16>{});
  map_whole(std::integral_constant<Index, 32>{});
  for (Index length = factors.block - factors.skipped; count > 0; length = factors.block) {
    length = std::min(length, count);
    const Floats operand(*factor++);
    map<float>([&](Floats values) { return Combine{}(values, operand); }, out, length, x);
    x += length;
    out += length;
    count -= length;
  }
}

// Calls `body(in, out)` on each run of kRun values. The last is padded, in copies.
template <class In, class Out, class Body>
[[gnu::flatten]] void for_each_run(const In* in, Out* out, Index count, const Body& body) {
  for (; count >= kRun; count -= kRun, in += kRun, out += kRun) body(in, out);
  if (count == 0) return;
  In last_in[kRun] = {};
  Out last_out[kRun] = {};
  std::memcpy(last_in, in, count * sizeof *in);
  std::memcpy(last_out, out, count * sizeof *out);
  body(last_in, last_out);
  std::memcpy(out, last_out, count * sizeof *out);
}

template <Element kElement>
void encode(const float* x, Index count, Multipliers multipliers, std::uint8_t* codes,
            const float* upcoming) {
  Index at = 0;
  for_each_run(x, codes, count, [&](const float* in, std::uint8_t* out) {
    prefetch<2>(upcoming + at, 0, kRun * sizeof(float));
    Words words[4];
    NYBBLE_UNROLL
    for (Index i = 0; i < 4; ++i, at += kLanes) {
      const float multiplier = multipliers.values[at_most(at, count - 1) >> multipliers.log_block];
      const auto values = std::bit_cast<FloatLanes>(load(in + i * kLanes) * multiplier);
      words[i] = std::bit_cast<Words>(encode_element<kElement, FloatLanes>(values));
    }
    narrow_to_bytes(words, out);
  });
}

template <Element kElement>
void decode(const std::uint8_t* codes, Index count, float* values) {
  for_each_run(codes, values, count, [](const std::uint8_t* in, float* out) {
    NYBBLE_UNROLL
    for (Index i = 0; i < kRun; i += kLanes) {
      store(out + i,
            std::bit_cast<Floats>(decode_element<kElement, FloatLanes>(widen_bytes(in + i))));
    }
  });
}

void round_at_random(const std::uint8_t* random, Index count, float* x) {
  for_each_run(random, x, count, [](const std::uint8_t* in, float* out) {
    for (Index i = 0; i < kRun; i += kLanes) {
      const auto values = std::bit_cast<FloatLanes>(load(out + i));
      store(out + i,
            std::bit_cast<Floats>(round_stochastically<FloatLanes>(values, widen_bytes(in + i))));
    }
  });
}

void pack_codes(int bits, const std::uint8_t* __restrict codes, Index groups,
                std::uint8_t* __restrict out) {
  if (bits == 4) {
    for (Index i = 0; i < groups; ++i) {
      std::uint16_t pair = 0;
      std::memcpy(&pair, codes + 2 * i, sizeof pair);
      out[i] = static_cast<std::uint8_t>(pair | pair >> 4);
    }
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
