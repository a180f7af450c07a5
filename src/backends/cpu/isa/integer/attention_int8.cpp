// Attention's integer products, and the rounding of their operands.

#include "backends/cpu/isa/attention_tiles.h"
#include "dots.h"

namespace nybble::cpu::NYBBLE_ISA {
namespace {

using attention::kWordCodes;
using attention::Left;
using attention::Product;
using attention::Right;
using attention::Rows;
using attention::Word;
using Codes = Vector<Word>;

// Whether left codes that may be negative must be made 128 larger.
constexpr bool kShiftsLeft = !Instruction::kIsSigned;
constexpr Index kIntegerSums = kBlockTile.rows * kBlockTile.panels * kPanelVectors;

// The sums plus the dot product of each lane's four codes. Left codes are below 128 unless shifted,
// and negative only if kSigned.
template <bool kSigned, class Dot = Instruction>
[[gnu::always_inline]] inline Codes add_dots(Codes sums, Codes left, Codes right) {
  const auto words = [](Codes codes) { return bits_as<Words>(codes.data); };
  if constexpr (!kSigned && requires { &Dot::add_positive; }) {
    return bits_as<Codes::register_type>(Dot::add_positive(words(sums), words(left), words(right)));
  }
  return bits_as<Codes::register_type>(Dot::add(words(sums), words(left), words(right)));
}

// The low byte of each lane.
void store_low_bytes(void* to, Codes words) {
#if defined(__AVX512F__)
  _mm_storeu_si128(static_cast<__m128i*>(to), _mm512_cvtepi32_epi8(words));
#elif defined(__AVX2__)
  const __m256i gathered = _mm256_shuffle_epi8(words, _mm256_set1_epi32(0x0C080400));
  _mm_storel_epi64(
      static_cast<__m128i*>(to),
      _mm_unpacklo_epi32(_mm256_castsi256_si128(gathered), _mm256_extracti128_si256(gathered, 1)));
#else
  Word lanes[kLanes];
  store(lanes, words);
  for (Index i = 0; i < kLanes; ++i)
    static_cast<std::uint8_t*>(to)[i] = static_cast<std::uint8_t>(lanes[i]);
#endif
}

constexpr auto kShift = static_cast<Word>(0x80808080);

// The operands of a chunk of panels.
struct Operands {
  Left<Word> left;
  const float* row_scales;
  Right<Word> right;
  Floats column_scales[kChunkPanels * kPanelVectors];
  Codes start[kChunkPanels * kPanelVectors];  // Cancels the left codes' shift.
};

template <bool kSigned, Index kRows, Index kPanels>
[[gnu::noinline]] void multiply_tile(const Operands& x, const Product& product, Index row,
                                     Index panel) {
  constexpr Index kVectors = kPanels * kPanelVectors;
  Codes sums[kRows][kVectors];
  NYBBLE_UNROLL
  for (Index i = 0; i < kRows * kVectors; ++i)
    sums[i / kVectors][i % kVectors] = x.start[panel * kPanelVectors + i % kVectors];

  const Word* a = x.left.data + row * x.left.row_stride;
  Right<Word> b = x.right;
  b.data += panel * b.panel_stride;
  for (Index k = product.depth; k > 0; --k, a += x.left.depth_stride, b.data += b.depth_stride) {
    NYBBLE_UNROLL
    for (Index r = 0; r < kRows; ++r) {
      Codes codes(a[r * x.left.row_stride]);
      if constexpr (kSigned && kShiftsLeft) codes ^= Codes(kShift);
      NYBBLE_UNROLL
      for (Index v = 0; v < kVectors; ++v)
        sums[r][v] = add_dots<kSigned>(sums[r][v], codes, Codes::load_unaligned(vector_at(b, v)));
    }
  }

  const Index stride = product.stride;
  const auto write = [&](const auto& combine) {
    float* out = product.out + row * stride + panel * kPanel;
    NYBBLE_UNROLL
    for (Index r = 0; r < kRows; ++r, out += stride) {
      const Floats row_scale(x.row_scales != nullptr ? x.row_scales[row + r] : 1);
      NYBBLE_UNROLL
      for (Index v = 0; v < kVectors; ++v) {
        const Floats values =
            xsimd::to_float(sums[r][v]) * x.column_scales[panel * kPanelVectors + v];
        store(out + v * kLanes, combine(values, row_scale, out + v * kLanes));
      }
    }
  };
  if (product.adds) {
    write([](Floats sum, Floats scale, const float* old) {
      return xsimd::fma(sum, scale, load(old));
    });
  } else {
    write([](Floats sum, Floats scale, const float*) { return sum * scale; });
  }
}

template <bool kSigned>
void multiply_codes(Left<Word> left, const float* row_scales, Right<Word> right,
                    const float* column_scales, const Product& product) {
  Operands x{left, row_scales, right};
  for (Product chunk = product; chunk.panels > 0; chunk.panels -= kChunkPanels) {
    const Index panels = chunk.panels < kChunkPanels ? chunk.panels : kChunkPanels;
    for (Index v = 0; v < panels * kPanelVectors; ++v) {
      Codes excess(0);
      for (Index k = 0; kSigned && kShiftsLeft && k < chunk.depth; ++k) {
        const Word* codes = vector_at(x.right, v) + k * right.depth_stride;
        excess = add_dots<kSigned>(excess, Codes(kShift), Codes::load_unaligned(codes));
      }
      x.start[v] = Codes(0) - excess;
      x.column_scales[v] = column_scales != nullptr ? load(column_scales + v * kLanes) : Floats(1);
    }
    for_register_tiles<kIntegerSums>(chunk.rows, panels,
                                     [&]<Index kRows, Index kPanels>(Index row, Index panel) {
                                       multiply_tile<kSigned, kRows, kPanels>(x, chunk, row, panel);
                                     });
    chunk.out += panels * kPanel;
    x.right.data += panels * right.panel_stride;
    if (column_scales != nullptr) column_scales += panels * kPanel;
  }
}

// As integers, magnitudes keep their order and NaN is the largest.
Codes raise_peaks(Codes peaks, Floats values) {
  return xsimd::max(peaks, std::bit_cast<Codes>(values) & Codes(0x7FFFFFFF));
}

Floats weighted(Floats values, Floats factors) {
  return xsimd::select(values == Floats(0), Floats(0), values * factors);
}

// Rounds the values of each lane, given their largest magnitude.
class Rounding {
 public:
  Rounding() = default;
  explicit Rounding(Codes peak_bits) : peaks_(std::bit_cast<Floats>(peak_bits)) {
    // The multiplier of a smaller peak would overflow.
    multipliers_ = xsimd::select(peaks_ > Floats(0x1p-120F), Floats(127) / peaks_, Floats(0));
  }

  // The difference turns infinity into NaN.
  // NOLINTNEXTLINE(*-redundant-*)
  Floats scales() const { return peaks_ * (1.F / 127) + (peaks_ - peaks_); }

  // The codes are the lanes' low bytes: this sum has no bits for a fraction.
  Codes operator()(Floats values) const {
    return std::bit_cast<Codes>(xsimd::fma(values, multipliers_, Floats(0x1.8p23F)));
  }

 private:
  Floats peaks_;
  Floats multipliers_;
};

// The words of `count` vectors of codes. Past four are ignored, and missing ones are zero.
template <class Source>
Codes stack(Index count, const Source& codes) {
  Codes words(0);
  NYBBLE_UNROLL
  for (int i = 0; i < kWordCodes; ++i) {
    if (i < count) words |= (codes(i) & Codes(0xFF)) << (8 * i);
  }
  return words;
}

// `values(i)` gives a row's vector at i.
template <class Values>
Rounding row_rounding(Index size, const Values& values) {
  Codes peaks(0);
  for (Index i = 0; i < size; i += kLanes) peaks = raise_peaks(peaks, values(i));
  return Rounding(max_across(peaks));
}

void round_rows(const Rows& rows, const float* factors, Word* codes, float* scales) {
  const Rows x = rows;
  for (Index r = 0; r < x.count; ++r) {
    const auto values = [row = x.data + r * x.stride, factors](Index i) {
      return factors != nullptr ? weighted(load(row + i), load(factors + i)) : load(row + i);
    };
    const Rounding round = row_rounding(x.size, values);
    scales[r] = first_lane(round.scales());
    for (Index i = 0; i < x.size; i += kLanes, codes += kLanes / kWordCodes)
      store_low_bytes(codes, round(values(i)));
  }
}

void round_stacked_rows(const Rows& rows, Word* codes, float* scales) {
  const Rows x = rows;
  for (Index first = 0; first < x.count; first += kWordCodes) {
    const auto values = [&](Index r, Index i) { return load(x.data + (first + r) * x.stride + i); };
    Rounding round[kWordCodes];
    for (Index r = 0; r < kWordCodes && first + r < x.count; ++r) {
      round[r] = row_rounding(x.size, [&](Index i) { return values(r, i); });
      scales[first + r] = first_lane(round[r].scales());
    }
    for (Index i = 0; i < x.size; i += kLanes, codes += kLanes)
      store(codes, stack(x.count - first, [&](Index r) { return round[r](values(r, i)); }));
  }
}

void round_columns(Right<float> x, Index depth, Index panels, const float* factors, Word* codes,
                   float* scales) {
  const Index words = ceil_div(depth, kWordCodes);
  for (Index v = 0; v < panels * kPanelVectors; ++v) {
    const auto values = [&, column = vector_at(x, v)](Index k) {
      const Floats plain = load(column + k * x.depth_stride);
      return factors != nullptr ? weighted(plain, Floats(factors[k])) : plain;
    };
    Codes peaks(0);
    for (Index k = 0; k < depth; ++k) peaks = raise_peaks(peaks, values(k));
    const Rounding round(peaks);
    store(scales + v * kLanes, round.scales());

    Word* out = codes + v / kPanelVectors * words * kPanel + v % kPanelVectors * kLanes;
    for (Index k = 0; k < depth; k += kWordCodes, out += kPanel)
      store(out, stack(depth - k, [&](Index i) { return round(values(k + i)); }));
  }
}

}  // namespace

void install_attention_int8(AttentionKernels& table) {
  table.multiply_codes = multiply_codes<true>;
  table.multiply_positive_codes = multiply_codes<false>;
  table.round_rows = round_rows;
  table.round_stacked_rows = round_stacked_rows;
  table.round_columns = round_columns;
}

}  // namespace nybble::cpu::NYBBLE_ISA
