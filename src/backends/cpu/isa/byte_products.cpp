// FP8, FP6, and int8 with a scale for each row, times float activations.
//
// Numerics: Weights are decoded to their exact values. Each output is one chain of multiply-adds in
//           the order of K, as in the float tile. An E4M3 NaN makes its output NaN; it is looked
//           for once in a step, and given to the step's scale.

#include "backends/cpu/isa/block_decoders.h"

namespace nybble::cpu::NYBBLE_ISA {
namespace {

// E4M3 codes, as 1/256 of their values; NaN as 480 / 256. E5M2 codes, as their values.
template <bool kIsE4m3>
Floats fp8_as_halves(const std::uint8_t* from) {
  // The sign is in place after a shift that leaves it twice, so one of the two is cleared.
  [[maybe_unused]] constexpr int kShift = kIsE4m3 ? 7 : 8;
  [[maybe_unused]] constexpr auto kKept = static_cast<std::int16_t>(kIsE4m3 ? 0xBFFF : 0xFFFF);
#if defined(__AVX512F__)
  const __m256i codes =
      _mm256_cvtepi8_epi16(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from)));
  return _mm512_cvtph_ps(_mm256_slli_epi16(codes, kShift) & _mm256_set1_epi16(kKept));
#elif defined(__AVX2__)
  const __m128i codes = _mm_cvtepi8_epi16(_mm_loadl_epi64(reinterpret_cast<const __m128i*>(from)));
  return _mm256_cvtph_ps(_mm_slli_epi16(codes, kShift) & _mm_set1_epi16(kKept));
#elif defined(__aarch64__)
  std::uint32_t four = 0;
  std::memcpy(&four, from, sizeof four);
  const int16x4_t codes = vget_low_s16(vmovl_s8(vcreate_s8(four)));
  return vcvt_f32_f16(vreinterpret_f16_s16(vshl_n_s16(codes, kShift) & kKept));
#else
  Float16 halves[kLanes];
  for (Index i = 0; i < kLanes; ++i) {
    const auto bits =
        static_cast<std::uint16_t>(static_cast<std::int8_t>(from[i]) * (1 << kShift) & kKept);
    halves[i] = std::bit_cast<Float16>(bits);
  }
  return load(halves);
#endif
}

// All ones in the lanes of a step that hold an E4M3 NaN.
Words nan_lanes(const Lanes<Fp8Step>& w) {
  // Adding one to the low seven bits of a byte reaches the eighth only from NaN's code.
  Words found{};
  NYBBLE_UNROLL
  for (Index at = 0; at < Index{sizeof w.step}; at += sizeof found) {
    found |= (load_words(reinterpret_cast<const std::byte*>(&w.step) + at) & 127 * kEachByte) +
             kEachByte;
  }
  if (!xsimd::any(as_floats(found >> 7 & kEachByte) != Floats(0))) return Words{};
  Words lanes{};
#pragma GCC unroll 1
  for (Index i = 0; i < kBlock * kLanes; ++i) {
    if ((w.step.codes[i / kLanes][w.first + i % kLanes] & 127) == 127) lanes[i % kLanes] = ~0U;
  }
  return lanes;
}

template <bool kIsE4m3, bool kIsMx>
struct Fp8 {
  using Step = Fp8Step;

  static Floats scales(const Lanes<Step>& w) {
    const Words bits = kIsMx ? bits_of(mx_scales(w)) : w.scales();
    return with_bits(kIsE4m3 ? bits | nan_lanes(w) : bits);
  }
  static Floats element(const Step& step, Index lane, Index four, Index k) {
    const Floats value = fp8_as_halves<kIsE4m3>(step.codes[4 * four + k] + lane);
    return kIsE4m3 ? value * 256 : value;
  }
};

// Four codes fill three bytes, from the lowest bit up.
template <int kExponentBits>
struct Fp6 {
  using Step = CodeStep<6>;

  static Floats scales(const Lanes<Step>& w) { return mx_scales(w); }
  static Floats element(const Step& step, Index lane, Index four, Index k) {
    const Index word = 3 * four / 4;
    const Index shift = 24 * four % 32;
    const Words next = load_words(step.words[word < 5 ? word + 1 : word] + lane);
    const Words codes = load_words(step.words[word] + lane) >> shift | next << 1 << (31 - shift);
    return small_floats<kExponentBits, 5 - kExponentBits>(codes << (26 - 6 * k));
  }
};

struct Int8Rows {
  using Step = Int8Step;

  static Floats scales(const Lanes<Step>& w) { return with_bits(w.scales()); }
  static Floats element(const Step& step, Index lane, Index four, Index k) {
    return as_floats(signed_byte(load_words(step.codes[four][lane]), k));
  }
};

template <class Format>
[[gnu::flatten]] void to_floats(const std::byte* packed, Index steps, const OuterScales& outer,
                                float* panel) {
  for (Index s = 0; s < steps; ++s, panel += kBlock * kPanel) {
    const auto& step = reinterpret_cast<const Format::Step*>(packed)[s];
    for (Index lane = 0; lane < kPanel; lane += kLanes) {
      const Floats scales = Format::scales({step, lane, outer, 0, s});
      for (Index four = 0; four < kBlock / 4; ++four) {
        NYBBLE_UNROLL
        for (Index k = 0; k < 4; ++k) {
          store(panel + (4 * four + k) * kPanel + lane,
                Format::element(step, lane, four, k) * scales);
        }
      }
    }
  }
}

// Each chain of additions is slow, so those of several panels run side by side.
template <class Format, Index kCount>
[[gnu::flatten]] void stream_panels(const float* x, const PanelRun& run, Index first, Index spacing,
                                    float* out) {
  constexpr Index kVectors = kCount * kPanelVectors;
  constexpr Index kPrefetchDistance = 1024;
  const auto panel = [&](Index i) { return first + i / kPanelVectors * spacing; };
  const auto lane = [](Index i) { return i % kPanelVectors * kLanes; };
  Floats sums[kVectors];
  for (Floats& sum : sums) sum = Floats(0);
  for (Index s = 0; s < run.steps; ++s) {
    const auto step = [&](Index i) -> auto& {
      return reinterpret_cast<const Format::Step*>(run.data)[panel(i) * run.steps + s];
    };
    Floats scales[kVectors];
    NYBBLE_UNROLL
    for (Index i = 0; i < kVectors; ++i)
      scales[i] = Format::scales({step(i), lane(i), run.outer, panel(i), s});
    const Index fours = (s + 1 < run.steps ? kBlock : run.depth - s * kBlock) / 4;
#pragma GCC unroll 1
    for (Index four = 0; four < fours; ++four, x += 4) {
      NYBBLE_UNROLL
      for (Index i = 0; i < kVectors; i += kPanelVectors)
        prefetch(&step(i), kPrefetchDistance + four * Index{sizeof step(i)} / 8, 1);
      NYBBLE_UNROLL
      for (Index j = 0; j < 4 * kVectors; ++j) {
        const Index i = j % kVectors;
        const Floats element = Format::element(step(i), lane(i), four, j / kVectors);
        sums[i] = xsimd::fma(Floats(x[j / kVectors]), element * scales[i], sums[i]);
      }
    }
  }
  for (Index i = 0; i < kVectors; ++i) store(out + panel(i) * kPanel + lane(i), sums[i]);
}

template <class Format>
void stream(const void* row, const PanelRun& run, void* out) {
  for_distant_panels<4 / kPanelVectors>(run.count, [&]<Index kCount>(Index first, Index spacing) {
    stream_panels<Format, kCount>(static_cast<const float*>(row), run, first, spacing,
                                  static_cast<float*>(out));
  });
}

template <class Format>
void install(WeightKernels& kernels) {
  kernels.to_floats = to_floats<Format>;
  kernels.float_stream = stream<Format>;
}

}  // namespace

void install_byte_products(Kernels& table) {
  install<Fp8<true, false>>(table.e4m3);
  install<Fp8<false, false>>(table.e5m2);
  install<Fp8<true, true>>(table.mx_e4m3);
  install<Fp8<false, true>>(table.mx_e5m2);
  install<Fp6<2>>(table.mx_e2m3);
  install<Fp6<3>>(table.mx_e3m2);
  install<Int8Rows>(table.int8);
}

}  // namespace nybble::cpu::NYBBLE_ISA
