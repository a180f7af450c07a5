#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

// What the lanes of a warp hold in a tensor-core product, after the PTX manual's "Matrix Fragments
// for mma.m16n8k16" and "mma.m16n8k32". Counted in bytes along K, every type has the same layout.
// Lane 4 g + t holds bytes 4 t to 4 t + 3 of each piece of 16.
namespace nybble::cuda {

inline constexpr int kWarp = 32;

template <int kCount>
using Words = std::array<std::uint32_t, kCount>;

/// 16 rows of 32 bytes: rows g and g + 8 of the first piece, and then those of the second.
using LeftFragment = Words<4>;
/// 8 columns of 32 bytes: column g of the first piece, and of the second.
using RightFragment = Words<2>;
/// 16 by 8: columns 2 t and 2 t + 1 of row g, and then those of row g + 8.
template <class T>
using SumFragment = std::array<T, 4>;

constexpr int sum_row(int lane, int i) { return lane / 4 + i / 2 * 8; }
constexpr int sum_column(int lane, int i) { return lane % 4 * 2 + i % 2; }

/// Eight columns, the first or the second, of a right operand that was loaded as a left one.
constexpr RightFragment right_half(const LeftFragment& both, int half) {
  return {both[half], both[half + 2]};
}

}  // namespace nybble::cuda
