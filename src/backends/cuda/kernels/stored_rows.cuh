#pragma once

#include "backends/cuda/kernels/launch.cuh"

// Reading the bytes of a matrix's rows, packed or not.
//
// A packed matrix is panels of 16 rows, whose 32-bit words take turns. Lanes that work on
// neighbouring rows then read neighbouring words, whatever the size of a format's blocks. The
// rows' tails, of up to three bytes, end the panel.
namespace nybble::cuda {

inline constexpr int kPanelRows = 16;

/// Palettes have no rows, and packing leaves them as they are.
inline bool has_panels(const Array& matrix) {
  return !matrix.quantized || matrix.encoding()->family() != Family::kPalette;
}

class RowBytes {
 public:
  __device__ static RowBytes plain(const std::byte* start, Index bytes) {
    const auto skew = static_cast<int>(reinterpret_cast<std::uintptr_t>(start) % 4);
    return {start - skew, 1, skew, ceil_div(skew + bytes, 4), 0};
  }

  __device__ static RowBytes in_panel(const std::byte* panel, int row, Index bytes) {
    const int rest = static_cast<int>(bytes % 4);
    const std::byte* last = panel + (bytes - rest) * kPanelRows + row * rest;
    std::uint32_t tail = 0;
    for (int i = 0; i < rest; ++i) tail |= static_cast<std::uint32_t>(last[i]) << 8 * i;
    return {panel + 4 * row, kPanelRows, 0, bytes / 4, tail};
  }

  /// From byte `at` on, at any alignment. What lies past the row is arbitrary, and is not read.
  template <int kCount>
  __device__ Words<kCount> words(Index at) const {
    at += skew_;
    const std::uint32_t* first = words_ + (at >> 2) * step_;
    const int shift = static_cast<int>(at & 3) * 8;
    const int wanted = static_cast<int>(at_most(count_ - (at >> 2), kCount + (shift != 0 ? 1 : 0)));
    if constexpr (kCount % 4 == 0) {
      if (step_ == 1 && shift == 0 && wanted == kCount && is_aligned_for<Words<kCount>>(first))
        return load_aligned<Words<kCount>>(first);
    }
    Words<kCount + 1> whole;
#pragma unroll
    for (int i = 0; i <= kCount; ++i) whole[i] = i < wanted ? first[i * step_] : tail_;
    Words<kCount> result;
#pragma unroll
    for (int i = 0; i < kCount; ++i) result[i] = shifted_pair(whole[i], whole[i + 1], shift);
    return result;
  }

  __device__ int byte(Index at) const {
    at += skew_;
    const std::uint32_t word = at >> 2 < count_ ? words_[(at >> 2) * step_] : tail_;
    return static_cast<int>(word >> (at & 3) * 8 & 0xFF);
  }

  __device__ float float16(Index at) const {
    return widen(std::bit_cast<Float16>(static_cast<std::uint16_t>(byte(at) | byte(at + 1) << 8)));
  }

 private:
  __device__ RowBytes(const std::byte* first, int step, int skew, Index count, std::uint32_t tail)
      : words_(reinterpret_cast<const std::uint32_t*>(first)),
        step_(step),
        skew_(skew),
        count_(count),
        tail_(tail) {}

  const std::uint32_t* words_;
  int step_;  // Between words.
  int skew_;  // Bytes of the first word before the row.
  Index count_;
  std::uint32_t tail_;  // The word after those.
};

class StoredRows {
 public:
  /// A plain array is a matrix with a last stride of 1. Others take all axes but the last as rows.
  explicit StoredRows(const Array& x)
      : data_(device_data(x)),
        bytes_(x.row_bytes()),
        stride_(x.is_plain() ? x.strides[0] * itemsize(x.dtype) : bytes_),
        is_packed_(x.packed) {}

  __device__ RowBytes operator[](Index row) const {
    if (!is_packed_) return RowBytes::plain(data_ + row * stride_, bytes_);
    const int place = static_cast<int>(row % kPanelRows);
    return RowBytes::in_panel(data_ + (row - place) * bytes_, place, bytes_);
  }

 private:
  const std::byte* data_;
  Index bytes_;
  Index stride_;
  bool is_packed_;
};

}  // namespace nybble::cuda
