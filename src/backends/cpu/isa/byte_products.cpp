// FP8, FP6, and int8 with a scale for each row, times float activations.
//
// Method:   A format opens a step, and then gives its elements, in units of `kUnit`, and their
//           scales.
// Numerics: Weights are decoded to their exact values. Each output is one chain of multiply-adds in
//           the order of K, as in the float tile.

#include <limits>

#include "backends/cpu/isa/block_decoders.h"

namespace nybble::cpu::NYBBLE_ISA {
namespace {

// A whole step becomes float16 first: the processor widens that fastest from memory.
template <bool kIsE4m3, bool kIsMx>
class Fp8 {
 public:
  using Step = Fp8Step;
  static constexpr float kUnit = kIsE4m3 ? 256 : 1;

  static Floats scales(const Lanes<Step>& w) {
    return kIsMx ? mx_scales(w) : with_bits(w.scales());
  }

  void open(const Step& step) {
    const auto* codes = reinterpret_cast<const std::int8_t*>(&step);
    NYBBLE_UNROLL
    for (Index i = 0; i < kBlock * kPanel; i += 2 * kLanes)
      store_words(halves_ + i, bits_as<Words>(as_halves(signed_shorts(codes + i))));
  }

  Floats element(Index lane, Index four, Index k) const {
    return load(halves_ + (4 * four + k) * kPanel + lane);
  }

 private:
  static Shorts as_halves(Shorts codes) {
    if constexpr (!kIsE4m3) return codes << 8;
    // The shift leaves a second sign in the exponent's top bit, which only NaN should have. Only
    // NaN's code carries into that bit when one is added.
    const Shorts moved = codes << 7;
    return moved ^ ((moved + 0x80) & 0x4000);
  }

  alignas(64) Float16 halves_[kBlock * kPanel];
};

// Four codes fill three bytes, from the lowest bit up.
template <int kExponentBits>
struct Fp6 {
  using Step = CodeStep<6>;
  static constexpr float kUnit = 1;

  static Floats scales(const Lanes<Step>& w) { return mx_scales(w); }
  void open(const Step& step) { words = step.words; }
  Floats element(Index lane, Index four, Index k) const {
    const Index word = 3 * four / 4;
    const Index shift = 24 * four % 32;
    const Words next = load_words(words[word < 5 ? word + 1 : word] + lane);
    const Words codes = load_words(words[word] + lane) >> shift | next << 1 << (31 - shift);
    return small_floats<kExponentBits, 5 - kExponentBits>(codes << (26 - 6 * k));
  }

  const std::uint32_t (*words)[kPanel];
};

struct Int8Rows {
  using Step = Int8Step;
  static constexpr float kUnit = 1;

  static Floats scales(const Lanes<Step>& w) { return with_bits(w.scales()); }
  void open(const Step& step) { codes = step.codes; }
  Floats element(Index lane, Index four, Index k) const {
    return as_floats(signed_byte(load_words(codes[four][lane]), k));
  }

  const std::int8_t (*codes)[kPanel][4];
};

template <class Format>
[[gnu::flatten]] void to_floats(const std::byte* packed, Index steps, const OuterScales& outer,
                                float* panel) {
  Format format;
  for (Index s = 0; s < steps; ++s, panel += kBlock * kPanel) {
    const auto& step = reinterpret_cast<const Format::Step*>(packed)[s];
    format.open(step);
    for (Index lane = 0; lane < kPanel; lane += kLanes) {
      const Floats scales = Format::scales({step, lane, outer, 0, s});
      for (Index four = 0; four < kBlock / 4; ++four) {
        NYBBLE_UNROLL
        for (Index k = 0; k < 4; ++k) {
          store(panel + (4 * four + k) * kPanel + lane,
                format.element(lane, four, k) * Format::kUnit * scales);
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
  Format formats[kCount];
  for (Index s = 0; s < run.steps; ++s, x += kBlock) {
    const auto step = [&](Index i) -> auto& {
      return reinterpret_cast<const Format::Step*>(run.data)[panel(i) * run.steps + s];
    };
    Floats scales[kVectors];
    Floats scale_sum(0);
    NYBBLE_UNROLL
    for (Index i = 0; i < kVectors; ++i) {
      if (lane(i) == 0) formats[i / kPanelVectors].open(step(i));
      scales[i] = Format::scales({step(i), lane(i), run.outer, panel(i), s});
      scale_sum += xsimd::abs(scales[i]);
    }
    const Index fours = (s + 1 < run.steps ? kBlock : run.depth - s * kBlock) / 4;
    const auto add_step = [&](const auto& weight) NYBBLE_INLINE {
#pragma GCC unroll 1
      for (Index four = 0; four < fours; ++four) {
        NYBBLE_UNROLL
        for (Index i = 0; i < kVectors; i += kPanelVectors)
          prefetch(&step(i), kPrefetchDistance + four * Index{sizeof step(i)} / 8, 1);
        NYBBLE_UNROLL
        for (Index j = 0; j < 4 * kVectors; ++j) {
          const Index i = j % kVectors;
          const Floats element = formats[i / kPanelVectors].element(lane(i), four, j / kVectors);
          sums[i] = xsimd::fma(Floats(x[4 * four + j / kVectors]), weight(element, i), sums[i]);
        }
      }
    };
    // The unit is a power of two, so moving it to the scale changes no bit, unless that overflows.
    constexpr float kMostScale = std::numeric_limits<float>::max() / Format::kUnit;
    if (Format::kUnit == 1 || xsimd::all(scale_sum <= Floats(kMostScale))) {
      add_step([&](Floats element, Index i) { return element * (scales[i] * Format::kUnit); });
    } else {
      add_step([&](Floats element, Index i) { return element * Format::kUnit * scales[i]; });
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
