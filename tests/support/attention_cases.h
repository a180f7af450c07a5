#pragma once

#include <functional>
#include <iosfwd>

#include "core/integers.h"
#include "support/attention_reference.h"

namespace nybble::testing {

/// In the order of the conformance rows.
struct AttentionSizes {
  Index batch, queries, keys, heads, key_heads, size;

  Shape q() const { return {batch, queries, heads, size}; }
  Shape k() const { return {batch, keys, key_heads, size}; }
};

std::ostream& operator<<(std::ostream& out, const AttentionSizes& sizes);

/// Uniform operands.
struct AttentionCase {
  explicit AttentionCase(const AttentionSizes& sizes, DType dtype = DType::kFloat32,
                         double low = -2, double high = 2);
  /// Each operand is its flat index over its element count.
  static AttentionCase ramps(const AttentionSizes& sizes);

  Tensor got(const AttentionOptions& options = {}) const { return attention(q, k, v, options); }
  Tensor want(const AttentionOptions& options = {}) const {
    return reference::attention(q, k, v, options);
  }

  /// With every gradient, unless the output's cotangent has been cleared.
  AttentionParts got_parts(AttentionOptions options = {}) const;
  AttentionParts want_parts(const AttentionOptions& options = {}) const {
    return reference::attention_parts(q, k, v, options, cotangents);
  }

  /// Computes the reference once, and calls `check(got, want)` on every target.
  void compare(
      const AttentionOptions& options,
      const std::function<void(const AttentionParts&, const AttentionParts&)>& check) const;

  Tensor q;
  Tensor k;
  Tensor v;
  AttentionCotangents cotangents;
};

/// Expects each part that `want` has to be `tight`.
void expect_tight(const AttentionParts& got, const AttentionParts& want);
void expect_same_bits(const AttentionParts& got, const AttentionParts& want);

/// The checks of the conformance rows, on every target. `shrink` may make each row's sizes smaller.
struct AttentionRows {
  void float32_forward() const;      ///< G-38, G-42
  void causal_flag() const;          ///< G-40
  void bfloat16_forward() const;     ///< G-41, G-42
  void float32_backward() const;     ///< G-42, G-43
  void half_float_backward() const;  ///< G-42, G-44
  void int8_forward() const;         ///< G-45, G-46
  void int8_backward() const;        ///< G-47, G-48
  void int8_peaked_rows() const;     ///< G-49
  void projection() const;           ///< G-50

  AttentionSizes (*shrink)(AttentionSizes sizes);
};

}  // namespace nybble::testing
