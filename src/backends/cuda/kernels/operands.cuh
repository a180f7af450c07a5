#pragma once

#include "backends/cuda/kernels/runs.cuh"

// The forms in which products take their operands. Each is an array with rows aligned to 16 bytes.
namespace nybble::cuda {

/// Some rows of a weight. If `stored` is plain, it is just those rows.
struct Weight {
  /// Matrix `index` of a matrix or a stack.
  static Weight of(const Array& w, Index index = 0);

  Weight slab(Index first_row, Index count) const;
  /// Columns [first_column, end) as a plain matrix, which is decoded to `dtype` if it must be.
  Array values(DType dtype, Index first_column, Index end) const;

  Array stored;
  Index first;
  Index rows;
  Index columns;
};

/// 64 values of a row as codes. For activations, an offset is the sum of a run's values.
struct alignas(16) CodeStage {
  static constexpr int kRuns = 4;

  Words<4> codes[kRuns];
  float scales[kRuns];
  float offsets[kRuns];
};

struct CodeRows {
  enum class Form : std::uint8_t {
    kStages,
    kWholeRows,  ///< Codes alone, and one scale for each row.
  };

  Array bytes;  ///< int8 [rows, bytes].
  std::optional<Array> scales;
};

/// Of contiguous float32 [M, K], rounded to int8 for each row, or else for each 32 values.
CodeRows rounded_codes(const Array& x, bool by_rows, CodeRows::Form form);
/// The same codes times their scales.
Array rounded_values(const Array& x, bool by_rows);

/// Of a weight that `has_levels` or `has_fp8_steps`.
CodeRows stored_codes(const Weight& w, CodeRows::Form form);

/// Plain [..., rows, K] in `dtype`: itself if it is aligned. Otherwise a copy, whose rows are
/// followed by zeros up to a multiple of `multiple` values.
Array aligned_rows(const Array& x, DType dtype, Index multiple = 1);

/// Plain floats [..., rows, K] as PlaneRuns: int8 [..., rows, bytes].
Array as_planes(const Array& x);

}  // namespace nybble::cuda
