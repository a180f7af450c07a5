#pragma once

#include <variant>

#include "backends/cpu/attention/kernels.h"
#include "backends/cpu/attention/scratch.h"
#include "backends/cpu/attention/span.h"

// The three kinds of product in attention and its derivative, each in float or int8. An operand
// that is set must outlive its use. Spans of keys are absolute, begin at a multiple of kPanel, and
// lie in one tile. A matrix of weights begins at its span's first key and fills its last panel.
//
// In int8, each query, key, value and cotangent has a scale of its own, so none can affect a row
// that does not see it. Where a sum runs over such rows, their scales move into the weights.
namespace nybble::cpu::attention {

/// This many weights of a row share a scale in int8. With one for a whole row, its small weights
/// would round to zero beside a large one.
inline constexpr Index kKeyStep = 64;

/// The dot product of each row with each key: scores, and the gradients of weights.
class Dots {
 public:
  /// Results are multiplied by `factor`.
  Dots(Precision precision, Index size, Index most_rows, float factor);

  void set_rows(const Rows& rows);
  /// `columns` begins at `keys.first`.
  void set_keys(Right<float> columns, Span keys);
  /// Only in float precision.
  void set_keys(Right<Float16> columns, Span keys);
  void set_keys(const CodedKeys& columns, Span keys);
  void fetch_meanwhile(const void* upcoming) { upcoming_ = upcoming; }

  /// Writes [rows][keys].
  void compute(Span rows, Span keys, float* out, Index stride) const;

 private:
  const AttentionKernels& loops_ = *kernels().attention;
  bool int8_;
  Index size_;
  float factor_;
  Index origin_ = 0;
  const void* upcoming_ = nullptr;

  Scratch<float> rows_;
  std::variant<Right<float>, Right<Float16>, CodedKeys> keys_;

  Scratch<Word> row_codes_;
  Scratch<float> row_scales_;
  Scratch<Word> key_codes_;
  Scratch<float> key_scales_;
};

/// For each row, a weighted sum over keys: the output, and the gradient of the queries.
class KeySums {
 public:
  KeySums(Precision precision, Index size, Index most_rows);

  /// `terms` is [keys][padded size], from `keys.first` on.
  void set_terms(const float* terms, Span keys);
  /// Only in float precision.
  void set_terms(const Float16* terms, Span keys);
  void set_terms(const CodedValues& terms, Span keys);
  void fetch_meanwhile(const void* upcoming) { upcoming_ = upcoming; }

  /// Writes [rows][padded size], for weights that are not negative. A term of weight zero adds
  /// nothing, even if it is not finite.
  void compute(const Rows& weights, Span keys, float* out, Index stride) const;
  /// Adds to `out` instead, for any weights and finite terms.
  void add(const Rows& weights, Span keys, float* out, Index stride) const;

 private:
  void multiply_floats(const Rows& weights, Span keys, float* out, Index stride, bool adds) const;
  void multiply_codes(const Rows& weights, Span keys, float* out, Index stride, bool adds) const;
  void skip_zeros(const float* weights, Span keys, float* out) const;

  const AttentionKernels& loops_ = *kernels().attention;
  bool int8_;
  Index padded_;
  Index origin_ = 0;
  const void* upcoming_ = nullptr;

  std::variant<const float*, const Float16*, CodedValues> terms_;

  Scratch<Word> term_codes_;
  Scratch<float> term_scales_;
  Scratch<Word> weight_codes_;
  Scratch<float> weight_scales_;
};

/// For each of up to kKeyStep keys, a weighted sum over rows: the gradients of keys and values.
class RowSums {
 public:
  RowSums(Precision precision, Index size, Index most_rows);

  void set_terms(const Rows& terms);

  /// Adds to `out` [size][kKeyStep]. `weights` are those of the rows from `first` on, which is a
  /// multiple of kWordCodes.
  void add(const Rows& weights, Index first, float* out) const;

 private:
  const AttentionKernels& loops_ = *kernels().attention;
  bool int8_;
  Index size_;

  Rows terms_{};

  Scratch<Word> term_codes_;
  Scratch<float> term_scales_;
  Scratch<Word> weight_codes_;
};

}  // namespace nybble::cpu::attention
