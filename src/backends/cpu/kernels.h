#pragma once

#include <cstddef>
#include <cstdint>

#include "backends/primitives.h"
#include "core/half.h"
#include "core/integers.h"
#include "nybble/dtype.h"

// The inner loops, of which each instruction set has its own build. None allocates, locks or keeps
// state, and none gives a value that depends on where it stands in a call: that is what makes
// results independent of threads and batching.
namespace nybble::cpu {

/// Products work on panels of this many outputs. Each SIMD lane owns one of them.
inline constexpr Index kPanel = 16;

/// Integer products step along K by this many values.
inline constexpr Index kBlock = 32;

/// out[i] = f(in[0][i], ...) for i < count. All are contiguous; out may be one of the inputs.
using Loop = void (*)(const void* const* in, void* out, Index count);

/// Activations rounded to int8.
struct Int8Block {
  std::int8_t codes[kBlock];
  float scale;
  /// -8 times the sum of the codes whose position modulo 4 is 0 or 1, and of those at 2 or 3.
  /// Starting from these lets 4-bit weights be multiplied without subtracting their offset.
  std::int16_t offsets[2];
};

/// The register tile of a product: up to `rows` rows by one panel.
///
/// Operands are cut along K into steps. The left one is laid out as [step][rows], each entry
/// `row_bytes` long, and the panel as [step], each `panel_bytes` long.
struct Tile {
  Index rows;
  Index step;         ///< Values in a step.
  Index chunk_steps;  ///< How many steps of a panel to keep in the first-level cache.
  Index row_bytes;
  Index panel_bytes;
  Index sum_bytes;  ///< Of one output.
  /// Adds the products to sums[row_count][kPanel], in the order of K.
  void (*multiply)(const void* left, const void* panel, Index steps, Index row_count, void* sums);
};

/// Whole packed panels that lie one after another.
struct PanelRun {
  const std::byte* data;
  Index count;
  Index steps;
};

/// sums[count][kPanel] = one row times `panels`, read straight from memory, with the same bits as
/// the tile gives. The row is floats or Int8Blocks, as the tile's is.
using Stream = void (*)(const void* row, const PanelRun& panels, void* sums);

/// How packed integer codes are multiplied by Int8Blocks.
struct IntegerProduct {
  Tile tile;
  /// Writes one row's blocks as entries of the tile's left operand, `stride` bytes apart.
  void (*place_row)(const Int8Block* blocks, Index count, std::byte* out, Index stride);
  /// Turns packed steps into the tile's panel.
  void (*expand)(const std::byte* packed, Index steps, void* panel);
  /// Optional. Codes of -128 in the row are not allowed.
  Stream stream;
};

/// The fast paths for one kind of packed weight.
struct WeightKernels {
  /// Turns packed steps into floats [k][kPanel], times `row_scales` if the format has those.
  /// Null for float32, which is that already.
  void (*to_floats)(const std::byte* packed, Index steps, const float* row_scales, float* panel);
  Stream float_stream;     ///< Optional.
  IntegerProduct integer;  ///< Only for integer codes.
};

/// One number for each `block` values. The first block has lost its first `skipped` values.
struct BlockFactors {
  const float* values;
  Index block;
  Index skipped = 0;
};

/// One multiplier for each 2^`log_block` values, which are at least 16. The default is none.
struct Multipliers {
  static constexpr float kOne = 1;
  const float* values = &kOne;
  int log_block = 62;
};

/// Between floats and one code a byte.
struct ElementLoops {
  /// Meanwhile prefetches `count` floats at `upcoming`, which may be any address.
  void (*encode)(const float* x, Index count, Multipliers multipliers, std::uint8_t* codes,
                 const float* upcoming);
  void (*decode)(const std::uint8_t* codes, Index count, float* out);
};

/// The steps of quantizing and decoding, for the formats that store elements and scales apart.
struct ElementKernels {
  /// Raises each block's peak to its largest magnitude. NaN is the largest of all.
  void (*raise_peaks)(const float* x, Index count, Index block, float* peaks);

  /// Each combines the values with their blocks' factors. `out` may be `x`.
  using MapBlocks = void (*)(const float* x, Index count, const BlockFactors& factors, float* out);
  MapBlocks multiply, divide, subtract;

  /// Rounds `x` to E2M1 values, by one random byte each.
  void (*round_at_random)(const std::uint8_t* random, Index count, float* x);
  ElementLoops (*loops_for)(Element element);

  /// Between one code a byte and groups of two 4-bit or four 6-bit codes.
  void (*pack)(int bits, const std::uint8_t* codes, Index groups, std::uint8_t* bytes);
  void (*unpack)(int bits, const std::uint8_t* bytes, Index groups, std::uint8_t* codes);
};

struct AttentionKernels;

struct Kernels {
  /// Each gives a vectorized loop, or null.
  Loop (*unary)(primitive::UnaryOp op, DType dtype);
  Loop (*binary)(primitive::BinaryOp op, DType dtype);
  Loop (*convert)(DType from, DType to);

  void (*norm)(const primitive::Norm& params, const float* x, const float* weight,
               const float* bias, float* y, Index count);
  /// Writes one row's gradient for x, or adds its share of the weight's. `t` is the cotangent.
  void (*norm_gradient)(const primitive::NormGradient& params, const float* x, const float* weight,
                        const float* t, float* out, Index count);
  void (*swiglu_gradient)(const float* gate, const float* up, const float* t, float* out,
                          Index count);
  float (*cross_entropy)(const float* logits, Index count, Index target);
  void (*softmax)(const float* x, float* y, Index count);
  /// Turns the first `pairs` pairs of one head.
  void (*rotate)(RopePairing pairing, const float* x, const float* cos, const float* sin, float* y,
                 Index pairs);

  const AttentionKernels* attention;

  /// out[word][kPanel] = the first `words` 4-byte words of kPanel rows, `stride` bytes apart.
  void (*interleave)(const std::byte* rows, Index stride, Index words, std::byte* out);
  /// Rounds `count` values with one scale, into blocks whose tail is zero.
  void (*round_row)(const float* x, Index count, Int8Block* out);
  /// Rounds whole blocks, each with its own scale.
  void (*round_blocks)(const float* x, Index blocks, Int8Block* out);
  /// The tile for float32, float64, a complex dtype or int64.
  Tile (*dense_tile)(DType dtype);

  ElementKernels elements;
  WeightKernels f32, f16, bf16, q4_0, q8_0, int8;
};

/// The kernels of the active instruction set.
const Kernels& kernels();

}  // namespace nybble::cpu
