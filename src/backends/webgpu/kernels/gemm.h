#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "backends/backend.h"

// The one matrix product that every primitive of products.h comes down to.
namespace nybble::webgpu {

/// How terms are multiplied and added. Each is a file shaders/products/sums_*.wgsl.
enum class Sums : std::uint8_t {
  kFloat,        ///< Floats, and b in any format.
  kLong,         ///< bool and integers, in int64.
  kInt8,         ///< int8, in int32.
  kRowScaled,    ///< Rounded activations and integer chunks, where a row has one scale.
  kChunkScaled,  ///< The same, with any scales.
};

/// y = a times the transpose of b, plus the bias. Plain operands may be strided, and all broadcast
/// to the batch axes of b.
struct Gemm {
  Sums sums = Sums::kFloat;
  Array a;                        ///< [..., M, K].
  std::optional<Array> a_scales;  ///< Of rounded activations: one for each chunk of a.
  Array b;                        ///< [..., N, K], plain or quantized.
  bool b_is_turned = false;       ///< b is [..., K, N] instead, and is quantized.
  std::optional<Array> bias;      ///< [..., M, N], with the dtype of the sums.
  Array y;                        ///< [..., M, N], contiguous.

  /// Exchanges the rows and the depth of b.
  void turn_b();
};

/// Some rows of one matrix of a product, summed over some of the depth.
struct GemmPart {
  Index matrix;
  Index row;
  Index end_row;
  Index depth;
  Index end_depth;
};

void multiply(Gemm gemm);

/// Computes `parts` in one launch. Each element of y is in exactly one of them. A part leaves out
/// some of the depth only where both operands are plain floats.
void multiply(Gemm gemm, std::span<const GemmPart> parts);

/// Keeps `multiply_runs` within the limit on loops.
inline constexpr Index kMostRuns = 32768;

/// Gives each matrix of b, in order, a run of as many rows as its int64 count on the device says.
/// Rows after the last run are zeros. There is no bias.
void multiply_runs(Gemm gemm, const Array& counts);

}  // namespace nybble::webgpu
