#pragma once

#include "backends/cuda/kernels/gguf_types.cuh"
#include "backends/cuda/kernels/scales.cuh"
#include "formats/palette.h"

// A decoder reads runs of one stored matrix:
//   row(i)               what is the same along a row
//   values(row, run)     its Run; `run` may be past the end
//   codes(row, run)      its CodeRun, unless `kCodes` is kNone
namespace nybble::cuda {

enum class Codes : std::uint8_t { kNone, kLevels, kLevelsAndOffsets, kFp8 };

constexpr bool are_levels(Codes codes) {
  return codes == Codes::kLevels || codes == Codes::kLevelsAndOffsets;
}

/// `values` with zeros in all but the first `count`.
__device__ inline Run first_of(Run values, Index count) {
  if (count >= kRun) return values;
#pragma unroll
  for (int i = 0; i < kRun; ++i) values[i] = i < count ? values[i] : 0;
  return values;
}

template <class Float>
struct FloatDecoder {
  static constexpr Codes kCodes = Codes::kNone;

  explicit FloatDecoder(const Array& x) : rows(x), columns(row_length(x.shape)) {}

  __device__ RowBytes row(Index i) const { return rows[i]; }
  __device__ Run values(const RowBytes& bytes, Index run) const {
    const auto words = bytes.words<kRun * sizeof(Float) / 4>(run * kRun * Index{sizeof(Float)});
    if constexpr (HalfFloat<Float>) {
      return first_of(widened_run<Float>(words), columns - run * kRun);
    } else {
      return first_of(std::bit_cast<Run>(words), columns - run * kRun);
    }
  }

  StoredRows rows;
  Index columns;
};

template <class Type>
struct GgufDecoder {
  static constexpr Codes kCodes = Type::kHasOffsets ? Codes::kLevelsAndOffsets : Codes::kLevels;

  explicit GgufDecoder(const Array& x) : rows(x), runs(row_length(x.shape) / kRun) {}

  __device__ RowBytes row(Index i) const { return rows[i]; }
  __device__ CodeRun codes(const RowBytes& bytes, Index run) const {
    constexpr std::uint64_t kRuns = Type::kValues / kRun;
    if (run >= runs) return {};
    return Type::run({bytes, static_cast<Index>(run / kRuns * Type::kBytes)},
                     static_cast<int>(run % kRuns * kRun));
  }
  __device__ Run values(const RowBytes& bytes, Index run) const {
    const CodeRun levels = codes(bytes, run);
    Run result;
#pragma unroll
    for (int i = 0; i < kRun; ++i) {
      result[i] = levels.scale * decode_element<Element::kInt8>(byte_at(levels.codes, i));
      if constexpr (Type::kHasOffsets) result[i] += levels.offset;
    }
    return result;
  }

  StoredRows rows;
  Index runs;
};

struct ScaledRow {
  RowBytes bytes;
  Index first_block;
};

/// For blocks that keep runs whole.
template <Element kElement>
struct ElementDecoder {
  static constexpr int kBits = traits_of(kElement).bits;
  static constexpr Codes kCodes = is_fp8(kElement) ? Codes::kFp8
                                  : kBits == 6     ? Codes::kNone
                                                   : Codes::kLevels;

  explicit ElementDecoder(const Array& x) : rows(x), scales(x), columns(row_length(x.shape)) {}

  __device__ ScaledRow row(Index i) const { return {rows[i], scales.grid.first_of_row(i)}; }

  __device__ Run values(const ScaledRow& at, Index run) const {
    const Index count = columns - run * kRun;
    if (count <= 0) return {};
    const Index block = at.first_block + scales.grid.along_row(run * kRun);
    const float scale = scales.scale(block);
    const float zero_point = is_integer(kElement) ? scales.zero_point(block) : 0;
    const Words<kBits / 2> words = at.bytes.words<kBits / 2>(run * 2 * kBits);
    Run result;
#pragma unroll
    for (int i = 0; i < kRun; ++i) {
      const int word = i * kBits / 32;
      const int bit = i * kBits % 32;
      const std::uint32_t code =
          bit + kBits > 32 ? shifted_pair(words[word], words[word + 1], bit) : words[word] >> bit;
      result[i] = (decode_element<kElement>(code & ((1 << kBits) - 1)) - zero_point) * scale;
    }
    return first_of(result, count);
  }

  /// Only without zero points.
  __device__ CodeRun codes(const ScaledRow& at, Index run) const {
    const Index count = columns - run * kRun;
    if (count <= 0) return {};
    CodeRun result{.scale = scales.scale(at.first_block + scales.grid.along_row(run * kRun))};
    if constexpr (kBits == 8) {
      result.codes = at.bytes.words<4>(run * kRun);
    } else {
      // Doubled, E2M1's values are whole numbers.
      constexpr LevelTable kTable =
          kElement == Element::kInt4
              ? LevelTable({-8, -7, -6, -5, -4, -3, -2, -1, 0, 1, 2, 3, 4, 5, 6, 7})
              : LevelTable({0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12});
      if (kElement == Element::kE2M1) result.scale /= 2;
      const Words<2> nibbles = at.bytes.words<2>(run * kRun / 2);
#pragma unroll
      for (int i = 0; i < 4; ++i) result.codes[i] = kTable.of_nibbles(nibbles[i / 2] >> i % 2 * 16);
    }
    if (count >= kRun) return result;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      if (count < 4 * i + 4) result.codes[i] &= (1U << 8 * at_least(count - 4 * i, 0)) - 1;
    }
    return result;
  }

  StoredRows rows;
  Scales scales;
  Index columns;
};

/// Elements in blocks of any width, one at a time.
struct ElementValues {
  explicit ElementValues(const Array& x)
      : rows(x), scales(x), element(x.encoding()->element), bits(traits_of(element).bits) {}

  __device__ float operator()(Index row, Index column) const {
    const int code =
        rows[row].words<1>(column * bits / 8)[0] >> column * bits % 8 & ((1 << bits) - 1);
    const float value =
        visit_element(element, [&]<Element kElement>() { return decode_element<kElement>(code); });
    const Index block = scales.grid.at(row, column);
    return (value - scales.zero_point(block)) * scales.scale(block);
  }

  StoredRows rows;
  Scales scales;
  Element element;
  int bits;
};

/// See PaletteLayout. Nothing in a blob is aligned.
struct PaletteValues {
  explicit PaletteValues(const Array& x)
      : blob(device_data<std::uint8_t>(x)),
        columns(row_length(x.shape)),
        layout(x.encoding()->palette(x.dtype)),
        block_bytes(layout.bytes(layout.block)),
        entry_bytes(static_cast<int>(itemsize(x.dtype))) {}

  __device__ double operator()(Index row, Index column) const {
    const Index position = row * columns + column;
    const std::uint8_t* palette = blob + position / layout.block * block_bytes;
    const Index first_bit = position % layout.block * layout.bits;
    const std::uint8_t* at = palette + (entry_bytes << layout.bits) + first_bit / 8;
    const auto end = static_cast<int>(first_bit % 8 + layout.bits);
    const int index = (end <= 8 ? at[0] >> (8 - end) : (at[0] << 8 | at[1]) >> (16 - end)) &
                      ((1 << layout.bits) - 1);
    std::uint64_t entry = 0;
    for (int i = 0; i < entry_bytes; ++i)
      entry |= std::uint64_t{palette[index * entry_bytes + i]} << 8 * i;
    const auto half = static_cast<std::uint16_t>(entry);
    if (layout.dtype == DType::kFloat16) return widen(std::bit_cast<Float16>(half));
    if (layout.dtype == DType::kBFloat16) return static_cast<float>(std::bit_cast<BFloat16>(half));
    if (layout.dtype == DType::kFloat32)
      return std::bit_cast<float>(static_cast<std::uint32_t>(entry));
    return std::bit_cast<double>(entry);
  }

  const std::uint8_t* blob;
  Index columns;
  PaletteLayout layout;
  Index block_bytes;
  int entry_bytes;
};

template <class Values>
struct OneByOneDecoder {
  static constexpr Codes kCodes = Codes::kNone;

  explicit OneByOneDecoder(const Array& x) : value_at(x), columns(row_length(x.shape)) {}

  __device__ Index row(Index i) const { return i; }
  __device__ Run values(Index at, Index run) const {
    Run result{};
#pragma unroll 1
    for (int i = 0; i < at_most(columns - run * kRun, kRun); ++i)
      result[i] = static_cast<float>(value_at(at, run * kRun + i));
    return result;
  }

  Values value_at;
  Index columns;
};

/// Calls `body(decoder)`. `x` is quantized or packed, or else as StoredRows takes it and no
/// float64.
template <class Body>
void visit_decoder(const Array& x, const Body& body) {
  const Encoding* encoding = x.encoding();
  if (encoding == nullptr) {
    if (x.dtype == DType::kFloat32) body(FloatDecoder<float>(x));
    if (x.dtype == DType::kFloat16) body(FloatDecoder<Float16>(x));
    if (x.dtype == DType::kBFloat16) body(FloatDecoder<BFloat16>(x));
  } else if (encoding->family() == Family::kGguf) {
    gguf_types::visit(*encoding->format,
                      [&]<class Type>(Type /*type*/) { body(GgufDecoder<Type>(x)); });
  } else if (encoding->family() == Family::kPalette) {
    body(OneByOneDecoder<PaletteValues>(x));
  } else if (!scale_grid(x).keeps_runs_whole()) {
    body(OneByOneDecoder<ElementValues>(x));
  } else {
    visit_element(encoding->element, [&]<Element kElement>() {
      if constexpr (kElement != Element::kE8M0) body(ElementDecoder<kElement>(x));
    });
  }
}

}  // namespace nybble::cuda
