#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>

#include "backends/backend.h"
#include "backends/webgpu/dispatch.h"

// What the passes of attention share. shaders/attention/problem.wgsl explains heads and rows, and
// tiles.wgsl explains owned and swept items.
namespace nybble::webgpu::attention {

/// The lanes along each side of a tiled kernel's workgroup.
inline constexpr Index kSide = 16;
/// The rows and the keys of a tile.
inline constexpr Index kTile = 4 * kSide;
/// The columns of a result that one workgroup sums. Each slab of a wider head computes the scores.
inline constexpr Index kSlab = 2 * kTile;

inline Index slabs_of(Index width) { return std::max<Index>(ceil_div(width, kSlab), 1); }

/// An operand as one vector for each item of each head. Items lie in runs, and strides count
/// elements.
struct Vectors {
  /// `x` is [B, C, Hk, size].
  static Vectors of_keys(const Array& x);
  /// `x` is [B, R, Hk * group, size].
  static Vectors of_rows(const Array& x, Index group);
  /// `scales` is null unless the cache is int8.
  static Vectors cached_keys(const Array& keys, const Array* scales, Index length);
  static Vectors cached_values(const Array& values, const Array* scales, Index length, Index size);

  /// Gives a shader the functions of attention/vectors.wgsl and read.wgsl.
  void input(Dispatch& dispatch, std::string_view name) const;
  /// The same, for a shader that reads four columns at a time.
  void input_by_fours(Dispatch& dispatch, std::string_view name) const;
  /// Gives it those of attention/vectors.wgsl, and of cache_scales.wgsl if there are scales.
  void output(Dispatch& dispatch, std::string_view name) const;

  Array array;
  Index count;
  Index size;
  Index batch_stride;
  Index head_stride;
  Index run = 1;
  bool is_run_fixed = true;  ///< Whether it is the same for all shapes, and so is compiled in.
  Index run_stride;
  Index item_stride = 0;
  Index step = 1;                 ///< From one column to the next.
  const Array* scales = nullptr;  ///< Those of an int8 cache.
  Index first_scale = 0;
};

/// The sizes of one call, and which keys each query sees.
struct Problem {
  /// @throws DeviceError for heads so large that one tile would pass the bound on loops.
  Problem(const primitive::Attention& attention, const Array& q, const Vectors& v, Index kv_heads,
          const Array* mask_or_null);

  Index heads() const { return batches * key_heads; }
  Index rows() const { return queries * group; }
  bool is_int8() const { return params.precision == Precision::kInt8; }

  /// Gives a shader what attention/problem.wgsl needs.
  void describe(Dispatch& dispatch) const;
  /// Also chooses the precision of the products in attention/tiles.wgsl.
  void describe_tiles(Dispatch& dispatch) const;
  /// Makes `x` an input, and gives a tiled shader `add_weighted` over it.
  void weighted_input(Dispatch& dispatch, std::string_view name, const Vectors& x) const;
  /// `x` as the products take it: itself, or its int8 codes.
  Vectors operand(const Vectors& x) const;

  primitive::Attention params;
  Index mask_kind;  ///< As attention/mask.wgsl numbers them.
  Array mask;       ///< Its bytes, as [B, Hq, R, C, itemsize].
  Index batches;
  Index queries;
  Index keys;
  Index key_heads;
  Index group;
  Index behind;  ///< How many keys before its position a query may see.
  Index ahead;
};

/// How the sums of a tiled kernel are split: into parts, whose workgroups fill the device, and each
/// part into rounds, one dispatch after another, which bound the loops of an invocation.
struct Sweep {
  enum class Owner : std::uint8_t { kRows, kKeys };

  /// `depth` is that of a tile's dot products together, and `width` that of the result.
  Sweep(const Problem& problem, Owner owner, Index depth, Index width);

  /// Runs a shader that includes attention/sweep.wgsl.
  void run(Dispatch& dispatch, Index round) const;

  Index blocks;
  Index slabs;
  Index parts;
  Index rounds;
  Index tiles;  ///< Of one part in one round.
  Index workgroups;
};

}  // namespace nybble::webgpu::attention
