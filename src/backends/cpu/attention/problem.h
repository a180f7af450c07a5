#pragma once

#include <span>

#include "backends/array.h"
#include "backends/cpu/attention/kernels.h"
#include "backends/cpu/attention/span.h"

namespace nybble::cpu::attention {

/// One query of one head.
struct Row {
  Index batch;
  Index head;
  Index query;
  Span keys;  ///< Those that `causal` and the window leave it.

  /// Where it stands in something of [B, Hq, R, ...].
  Index offset(const Strides& strides) const {
    return batch * strides[0] + head * strides[1] + query * strides[2];
  }
};

/// The sizes of one call, and which keys each query sees.
///
/// A head is a key head, counted through the whole batch. The query heads that share it are its
/// rows, ordered by position and then by head, so that its keys are read once for all of them. Both
/// ends of a row's keys never decrease from one row to the next.
class Problem {
 public:
  Problem(const primitive::Attention& params, const Array& q, Index key_heads, Index keys,
          const Array* mask);

  const primitive::Attention& params() const { return params_; }
  Index heads() const { return batches_ * key_heads_; }
  Index key_heads() const { return key_heads_; }
  Index group() const { return group_; }
  Span rows() const { return {0, queries_ * group_}; }
  Span keys() const { return {0, keys_}; }
  /// Turns a dot product into a score in powers of two.
  float score_factor() const;

  /// From the first key that one of some rows sees, to the last. `rows` is not empty.
  Span keys_seen_by(Span rows) const;
  Span rows_that_see(Span keys) const;

  /// Writes `rows.size()` descriptions to `out`, and gives them.
  std::span<const Row> describe(Index head, Span rows, Row* out) const;
  /// Where a row stands in [B, R, Hq], and in [B, Hq, R].
  Index by_query(const Row& row) const {
    return (row.batch * queries_ + row.query) * key_heads_ * group_ + row.head;
  }
  Index by_head(const Row& row) const {
    return (row.batch * key_heads_ * group_ + row.head) * queries_ + row.query;
  }

  /// Copies rows of `x` [B, R, Hq, n], padded with zeros to whole panels.
  Rows gather(const Array& x, std::span<const Row> rows, float* out) const;

  /// Applies the mask to the scores of `rows` by the panels of `keys`, and hides what a row does
  /// not see.
  void mask(std::span<const Row> rows, Span keys, float* scores, Index stride) const;

 private:
  Span keys_of(Index query) const;
  void apply_mask(const Row& row, Span keys, float* scores) const;

  primitive::Attention params_;
  Index batches_;
  Index queries_;
  Index key_heads_;
  Index group_;
  Index keys_;
  const Array* mask_;
  Strides mask_strides_;
  const AttentionKernels& loops_ = *kernels().attention;
};

/// The strides of `x` when broadcast to four axes: zero along each that it lacks or has one of.
Strides score_strides(const Array& x);

/// The rows of `x` [B, C, Hk, n] for one head, from key `first` on.
struct KeyRows {
  KeyRows(const Array& x, Index head, Index first);

  /// Copies `count` rows, padded with zeros to whole panels.
  Rows copy(Index count, float* out) const;
  /// Copies them as columns, [panel][n][kPanel], with zeros for the last panel's missing keys.
  Right<float> transpose(Index count, float* out) const;

  Index size;
  Index stride;
  float* data;
};

}  // namespace nybble::cpu::attention
