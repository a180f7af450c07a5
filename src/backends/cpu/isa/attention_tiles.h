#pragma once

// What attention's sources in this folder share.

#include <utility>

#include "backends/cpu/attention/kernels.h"
#include "backends/cpu/isa/simd.h"

namespace nybble::cpu::NYBBLE_ISA {

void install_attention_products(AttentionKernels& table);
void install_attention_int8(AttentionKernels& table);

/// A product takes this many panels of its right operand at a time, for all rows: they then stay
/// in the first-level cache.
inline constexpr Index kChunkPanels = 4;

/// Covers `rows` by at most kChunkPanels `panels` with register tiles of at most `kSums` vectors.
/// Calls `tile.operator()<rows, panels>(first_row, first_panel)` for each.
template <Index kSums, class Tile>
void for_register_tiles(Index rows, Index panels, const Tile& tile) {
  constexpr Index kMostRows = kSums / kPanelVectors < 6 ? kSums / kPanelVectors : 6;
  for (Index row = 0; row < rows; row += kMostRows) {
    with_constant<kMostRows>(rows - row, [&]<Index kRows>() {
      constexpr Index kFitting = kSums / (kRows * kPanelVectors);
      constexpr Index kMostPanels = kFitting < kChunkPanels ? kFitting : kChunkPanels;
      for (Index panel = 0; panel < panels; panel += kMostPanels) {
        with_constant<kMostPanels>(panels - panel, [&]<Index kPanels>() {
          tile.template operator()<kRows, kPanels>(row, panel);
        });
      }
    });
  }
}

/// Where vector `v` of a tile's row lies in a right operand.
template <class T>
const T* vector_at(const attention::Right<T>& right, Index v) {
  return right.data + v / kPanelVectors * right.panel_stride + v % kPanelVectors * kLanes;
}

/// As `fold_lanes` for 32-bit lanes, but in registers, and with the result in every lane.
template <Index kWidth = kLanes / 2, class V, class Combine>
V fold_across(V values, const Combine& combine) {
  if constexpr (kWidth == 0) {
    return values;
  } else {
    using Lanes [[gnu::vector_size(sizeof(Floats))]] = std::int32_t;
    const auto partners = []<std::size_t... kLane>(Lanes own, std::index_sequence<kLane...>) {
      return __builtin_shufflevector(own, own, (kLane ^ kWidth)...);
    }(std::bit_cast<Lanes>(values), std::make_index_sequence<kLanes>());
    return fold_across<kWidth / 2>(combine(values, std::bit_cast<V>(partners)), combine);
  }
}

template <class V>
V max_across(V values) {
  return fold_across(values, [](V a, V b) { return xsimd::max(a, b); });
}

inline Floats sum_across(Floats values) {
  return fold_across(values, [](Floats a, Floats b) { return a + b; });
}

inline float first_lane(Floats values) {
  float first = 0;
  std::memcpy(&first, &values.data, sizeof first);
  return first;
}

}  // namespace nybble::cpu::NYBBLE_ISA
