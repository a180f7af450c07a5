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

/// A thread finishes a strip of up to this many panels at a time.
inline constexpr Index kStripPanels = 4;
inline constexpr Index kStrip = kStripPanels * kPanel;

/// Integer products step along K by this many values.
inline constexpr Index kBlock = 32;

/// Up to this many rows, a product is bound by memory, and streams its weights as they lie. The
/// fastest integer kernels keep up with it for more.
inline constexpr Index kStreamedRows = 2;
inline constexpr Index kMostStreamedRows = 4;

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

/// Contiguous rows, `stride` bytes apart.
struct ByteRows {
  const std::byte* data = nullptr;
  Index stride = 0;
};

/// How many addresses of a Lookahead make a round.
inline constexpr Index kRound = 16;

/// Memory that a tile may fetch for later while it works: one address for each float or four
/// integer codes along K. Those of a round are `stride` bytes apart, and rounds start `advance`
/// bytes apart. The addresses need not be valid.
struct Lookahead {
  const std::byte* from = nullptr;
  Index stride = 0;
  Index advance = 0;
};

/// One call of a tile.
struct TileWork {
  ByteRows left;
  Index rows;
  const void* panels[kStripPanels];
  Index panel_count;
  Index steps;  ///< At least 1.
  void* sums;   ///< [rows][kStrip], of which each panel has the next kPanel columns.
  Lookahead ahead;
};

/// The register tile of a product: up to `rows` rows by `panels` panels.
///
/// Operands are cut along K into steps. A step takes `row_bytes` of a row of the left one, and
/// `panel_bytes` of a panel, which may end with one more cache line.
struct Tile {
  Index rows;
  Index panels = 1;
  Index step;              ///< Values in a step.
  Index chunk_steps;       ///< How many steps of its panels to keep in cache.
  Index block_rows = 264;  ///< How many rows to multiply them by.
  Index row_bytes;
  Index panel_bytes;
  Index sum_bytes;  ///< Of one output.
  /// Adds the products to the sums, in the order of K.
  void (*multiply)(const TileWork& work);
};

/// The scales of a format that keeps them apart from its codes, for the panels and steps at hand.
struct OuterScales {
  /// [panel][word][kPanel]: each row's scales as they are stored, from word `first_word` on.
  const std::uint32_t* words = nullptr;
  Index panel_words = 0;
  Index first_word = 0;
  Index first_step = 0;  ///< Of the whole row.
  int log_steps = 0;     ///< A word serves 2^log_steps steps.
  /// NVFP4's block scales are divided by `tensor`, or else multiplied by it and then by `unit`.
  float tensor = 1;
  float unit = 1;
  bool divides = false;
};

/// Whole packed panels that lie one after another.
struct PanelRun {
  const std::byte* data;
  Index count;
  Index steps;
  Index depth;  ///< Values in a row.
  OuterScales outer;
};

/// sums[count][kPanel] = one row times `panels`, read straight from memory, with the same bits as
/// the tile gives. The row is floats or Int8Blocks, as the tile's is.
using Stream = void (*)(const void* row, const PanelRun& panels, void* sums);

/// sums[kPanel] = one row times kPanel rows of `count` weights that are not packed, with the same
/// bits as the tile gives. The row is floats, or for int8 bare codes.
using RowStream = void (*)(const void* row, ByteRows weights, Index count, void* sums);

/// sums[count] = one row of floats times `depth` rows of `count` weights, summing down their
/// columns, with the same bits as the tile gives. `count` is a multiple of kPanel.
using ColumnStream = void (*)(const float* row, ByteRows weights, Index depth, Index count,
                              float* sums);

/// How packed integer codes are multiplied by Int8Blocks.
struct IntegerProduct {
  Tile tile;
  /// Writes blocks as steps of the tile's left operand. Steps of kBlock bytes are the bare codes.
  void (*place_row)(const Int8Block* blocks, Index count, std::byte* out);
  /// Turns packed steps into the tile's panel.
  void (*expand)(const std::byte* packed, Index steps, const OuterScales& outer, void* panel);
  /// Optional: the same from kPanel rows of bare codes.
  void (*expand_rows)(ByteRows codes, Index steps, void* panel);
  /// Optional. Codes of -128 in the row are not allowed.
  Stream stream;
  bool streams_placed_rows = false;  ///< Whether that takes what `place_row` wrote.
  Index streamed_rows = kStreamedRows;
  bool has_whole_sums = false;  ///< Whether the sums are int32, and lack both operands' row scales.
};

/// The fast paths for one kind of packed weight.
struct WeightKernels {
  /// Turns packed steps into floats [k][kPanel]. Null for float32, which is that already.
  void (*to_floats)(const std::byte* packed, Index steps, const OuterScales& outer, float* panel);
  /// Optional: the same from kPanel rows of 16-bit floats that are not packed.
  void (*rows_to_floats)(ByteRows rows, Index count, float* panel);
  Stream float_stream;   ///< Optional. If the weights are quantized, 4 must divide their depth.
  RowStream row_stream;  ///< Optional.
  ColumnStream column_stream;  ///< Only for floats.
  IntegerProduct integer;      ///< Only for integer codes.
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

  /// Transposes the first `words` 4-byte words of kPanel rows, to places `stride` bytes apart.
  void (*interleave)(ByteRows rows, Index words, std::byte* out, Index stride);
  /// Rounds `count` values with one scale, into blocks whose tail is zero.
  void (*round_row)(const float* x, Index count, Int8Block* out);
  /// Rounds whole blocks, each with its own scale.
  void (*round_blocks)(const float* x, Index blocks, Int8Block* out);
  /// The tile for float32, float64, a complex dtype or int64.
  Tile (*dense_tile)(DType dtype);

  ElementKernels elements;
  WeightKernels f32, f16, bf16, e4m3, e5m2, mx_e4m3, mx_e5m2, mx_e2m3, mx_e3m2;
  WeightKernels mxfp4, nvfp4, int4, int8, int8_groups;
  WeightKernels q4_0, q4_1, q5_0, q5_1, q8_0, q2_k, q3_k, q4_k, q5_k, q6_k, iq4_nl, iq4_xs;
};

/// The kernels of the active instruction set.
const Kernels& kernels();

}  // namespace nybble::cpu
