#pragma once

#include "backends/cuda/kernels/level_table.cuh"
#include "backends/cuda/kernels/runs.cuh"
#include "backends/cuda/kernels/stored_rows.cuh"
#include "formats/gguf/non_linear.h"

// GGUF's block types, whose layouts src/formats/gguf defines. Each gives the run of a block that
// starts at value `first`.
namespace nybble::cuda::gguf_types {

inline constexpr std::uint32_t kEachByte = 0x0101'0101;

/// Where field `i` lies among gguf::BitPlanes<kBits, kGroup>.
template <int kBits, int kGroup>
struct Planes {
  static constexpr int byte(int i) { return i / (kGroup * 8 / kBits) * kGroup + i % kGroup; }
  static constexpr int bit(int i) { return i / kGroup % (8 / kBits) * kBits; }
};

struct Block {
  __device__ float float16(int at) const { return row.float16(start + at); }
  __device__ int byte(int at) const { return row.byte(start + at); }

  /// Field `i` of the bit planes at byte `at`.
  template <int kBits, int kGroup>
  __device__ int field(int at, int i) const {
    using Place = Planes<kBits, kGroup>;
    return byte(at + Place::byte(i)) >> Place::bit(i) & ((1 << kBits) - 1);
  }

  /// A run of them, a byte each.
  template <int kBits, int kGroup>
  __device__ Words<4> fields(int at, int first) const {
    Words<4> words;
    if constexpr (kGroup == 1) {
      const int bits = byte(at + first / 8) | byte(at + first / 8 + 1) << 8;
#pragma unroll
      for (int i = 0; i < 4; ++i) words[i] = (bits >> 4 * i & 15) * 0x0020'4081 & kEachByte;
    } else {
      using Place = Planes<kBits, kGroup>;
      words = row.words<4>(start + at + Place::byte(first));
#pragma unroll
      for (std::uint32_t& word : words)
        word = word >> Place::bit(first) & ((1 << kBits) - 1) * kEachByte;
    }
    return words;
  }

  const RowBytes& row;
  Index start;
};

__device__ inline Words<4> join(Words<4> low, const Words<4>& high, int shift) {
#pragma unroll
  for (int i = 0; i < 4; ++i) low[i] |= high[i] << shift;
  return low;
}

/// Each code, which is below 128, less `zero`. No borrow crosses a byte.
__device__ inline Words<4> less(Words<4> codes, int zero) {
#pragma unroll
  for (std::uint32_t& word : codes) word = (word + (128 - zero) * kEachByte) ^ 128 * kEachByte;
  return codes;
}

inline constexpr LevelTable kNonLinearLevels(gguf::kNonLinear);

__device__ inline Words<4> non_linear(Words<4> codes) {
  constexpr LevelTable kTable = kNonLinearLevels;
#pragma unroll
  for (std::uint32_t& word : codes) word = kTable.of_bytes(word);
  return codes;
}

template <int kBlockValues, int kBlockBytes, int kPart, bool kOffsets = false>
struct Type {
  static constexpr int kValues = kBlockValues;
  static constexpr int kBytes = kBlockBytes;
  static constexpr int kValuesPerScale = kPart;
  static constexpr bool kHasOffsets = kOffsets;
};

struct Q4_0 : Type<32, 18, 32> {
  static constexpr std::string_view kName = "q4_0";
  __device__ static CodeRun run(const Block& b, int first) {
    return {less(b.fields<4, 16>(2, first), 8), b.float16(0)};
  }
};

struct Q4_1 : Type<32, 20, 32, true> {
  static constexpr std::string_view kName = "q4_1";
  __device__ static CodeRun run(const Block& b, int first) {
    return {b.fields<4, 16>(4, first), b.float16(0), b.float16(2)};
  }
};

struct Q5_0 : Type<32, 22, 32> {
  static constexpr std::string_view kName = "q5_0";
  __device__ static CodeRun run(const Block& b, int first) {
    return {less(join(b.fields<4, 16>(6, first), b.fields<1, 1>(2, first), 4), 16), b.float16(0)};
  }
};

struct Q5_1 : Type<32, 24, 32, true> {
  static constexpr std::string_view kName = "q5_1";
  __device__ static CodeRun run(const Block& b, int first) {
    return {join(b.fields<4, 16>(8, first), b.fields<1, 1>(4, first), 4), b.float16(0),
            b.float16(2)};
  }
};

struct Q8_0 : Type<32, 34, 32> {
  static constexpr std::string_view kName = "q8_0";
  __device__ static CodeRun run(const Block& b, int first) {
    return {b.fields<8, 32>(2, first), b.float16(0)};
  }
};

struct Q2_K : Type<256, 84, 16, true> {
  static constexpr std::string_view kName = "q2_k";
  __device__ static CodeRun run(const Block& b, int first) {
    const int pair = b.byte(first / 16);
    return {b.fields<2, 32>(16, first), b.float16(80) * (pair & 15),
            -(b.float16(82) * (pair >> 4))};
  }
};

struct Q3_K : Type<256, 110, 16> {
  static constexpr std::string_view kName = "q3_k";
  __device__ static CodeRun run(const Block& b, int first) {
    const int scale = b.field<4, 8>(96, first / 16) | b.field<2, 4>(104, first / 16) << 4;
    return {less(join(b.fields<2, 32>(32, first), b.fields<1, 32>(0, first), 2), 4),
            b.float16(108) * (scale - 32)};
  }
};

/// With the 6-bit scale and min of the header that Q4_K and Q5_K share.
__device__ inline CodeRun with_header(const Block& b, int first, const Words<4>& codes) {
  const int part = first / 32;
  const Words<4> header = b.row.words<4>(b.start);
  const auto six_bits = [&](int row) {
    const std::uint32_t own = header[1 + row] >> part % 4 * 8;
    return part < 4 ? own & 63 : (header[3] >> (part % 4 * 8 + 4 * row) & 15) | (own >> 2 & 48);
  };
  const auto unit = [&](int row) {
    return widen(std::bit_cast<Float16>(static_cast<std::uint16_t>(header[0] >> 16 * row)));
  };
  return {codes, unit(0) * six_bits(0), -(unit(1) * six_bits(1))};
}

struct Q4_K : Type<256, 144, 32, true> {
  static constexpr std::string_view kName = "q4_k";
  __device__ static CodeRun run(const Block& b, int first) {
    return with_header(b, first, b.fields<4, 32>(16, first));
  }
};

struct Q5_K : Type<256, 176, 32, true> {
  static constexpr std::string_view kName = "q5_k";
  __device__ static CodeRun run(const Block& b, int first) {
    return with_header(b, first, join(b.fields<4, 32>(48, first), b.fields<1, 32>(16, first), 4));
  }
};

struct Q6_K : Type<256, 210, 16> {
  static constexpr std::string_view kName = "q6_k";
  __device__ static CodeRun run(const Block& b, int first) {
    return {less(join(b.fields<4, 64>(0, first), b.fields<2, 32>(128, first), 4), 32),
            b.float16(208) * static_cast<std::int8_t>(b.byte(192 + first / 16))};
  }
};

struct Iq4Nl : Type<32, 18, 32> {
  static constexpr std::string_view kName = "iq4_nl";
  __device__ static CodeRun run(const Block& b, int first) {
    return {non_linear(b.fields<4, 16>(2, first)), b.float16(0)};
  }
};

struct Iq4Xs : Type<256, 136, 32> {
  static constexpr std::string_view kName = "iq4_xs";
  __device__ static CodeRun run(const Block& b, int first) {
    const int scale = b.field<4, 1>(4, first / 32) | b.field<2, 1>(2, first / 32) << 4;
    return {non_linear(b.fields<4, 16>(8, first)), b.float16(0) * (scale - 32)};
  }
};

/// Calls `body(Type{})` for the type of a format.
template <class Body>
void visit(const FormatSpec& format, const Body& body) {
  const auto among = [&](auto... types) {
    ((format.name == types.kName ? body(types) : void()), ...);
  };
  among(Q4_0{}, Q4_1{}, Q5_0{}, Q5_1{}, Q8_0{}, Q2_K{}, Q3_K{}, Q4_K{}, Q5_K{}, Q6_K{}, Iq4Nl{},
        Iq4Xs{});
}

}  // namespace nybble::cuda::gguf_types
