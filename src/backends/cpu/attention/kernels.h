#pragma once

#include <cstdint>

#include "backends/cpu/kernels.h"

// The inner loops of attention. They keep the rules of backends/cpu/kernels.h.
namespace nybble::cpu {
namespace attention {

/// Four int8 codes in [-127, 127] that follow each other along the depth of a product.
using Word = std::int32_t;
inline constexpr Index kWordCodes = 4;

/// Rows of floats. `size` is a multiple of kPanel.
struct Rows {
  const float* data;
  Index stride;
  Index count;
  Index size;
};

/// The left operand of a product, [rows][depth], of floats or Words.
template <class T>
struct Left {
  const T* data;
  Index row_stride;
  Index depth_stride = 1;
};

/// The right operand, [depth][panels][kPanel].
template <class T>
struct Right {
  const T* data;
  Index depth_stride;
  Index panel_stride = kPanel;
};

/// The keys of an int8 cache, as a right operand.
struct CodedKeys : Right<std::int8_t> {
  Right<float> scales;  ///< [depth / kBlock][panels][kPanel]
};

/// Its values.
struct CodedValues : Right<std::int8_t> {
  const float* scales;  ///< [depth][blocks], where a block is kBlock columns.
  Index blocks;
};

/// Where a product goes, and its sizes.
struct Product {
  float* out;
  Index stride;
  Index rows;
  Index depth;
  Index panels;
  bool adds = false;  ///< To what `out` holds.
  /// While it reads a KV cache in place, it fetches as many bytes from here. Any address will do.
  const void* upcoming = nullptr;
};

/// A row's running softmax is `value_size` weighted sums, then these two, padded to a panel.
inline constexpr Index kPeak = 0;
inline constexpr Index kTotal = 1;

/// The running softmaxes of consecutive rows.
struct States {
  float* data;
  Index rows;
  Index value_size;  ///< A multiple of kPanel.
};

/// A row's weights are 2^(score - shift) * factor.
struct Normalizer {
  float shift;
  float factor;
};

/// What the derivative of its softmax needs to know of a row.
struct RowTerms {
  Normalizer normalizer;
  float mean;  ///< Of the weights' gradients, by weight.
};

}  // namespace attention

/// Scores are in powers of two, and minus infinity where a key is hidden.
struct AttentionKernels {
  template <class T>
  using Left = attention::Left<T>;
  template <class T>
  using Right = attention::Right<T>;
  using Product = attention::Product;
  using Rows = attention::Rows;
  using States = attention::States;
  using Word = attention::Word;

  /// Each output is one chain of multiplications and additions along the depth.
  void (*multiply)(Left<float> left, Right<float> right, const Product& product);
  void (*multiply_halves)(Left<float> left, Right<Float16> right, const Product& product);
  /// These give the bits of `multiply` over the floats that the next two write.
  void (*multiply_keys)(Left<float> left, attention::CodedKeys right, const Product& product);
  void (*multiply_values)(Left<float> left, attention::CodedValues right, const Product& product);
  /// Each code times its scale, at the place in `out` that it has among the codes.
  void (*decode_keys)(attention::CodedKeys keys, Index depth, Index panels, float* out);
  void (*decode_values)(attention::CodedValues values, Index depth, Index panels, float* out);
  /// Each output is an exact integer sum, times the scale of its row and that of its column.
  /// Either list of scales may be null. The depth counts Words.
  using MultiplyCodes = void (*)(Left<Word> left, const float* row_scales, Right<Word> right,
                                 const float* column_scales, const Product& product);
  MultiplyCodes multiply_codes;
  MultiplyCodes multiply_positive_codes;  ///< Faster, where no left code is negative.

  // These round to int8. A scale is NaN if one of its values is not finite. `factors`, if given,
  // multiply the values first, one for each place along the depth; zero times anything is zero.

  /// With a scale for each row, as a left operand [count][size / 4].
  void (*round_rows)(const Rows& x, const float* factors, Word* codes, float* scales);
  /// With a scale for each row, for products whose depth runs down the rows: [count / 4][size].
  void (*round_stacked_rows)(const Rows& x, Word* codes, float* scales);
  /// With a scale for each column, as a right operand [panels][depth / 4][kPanel].
  void (*round_columns)(Right<float> x, Index depth, Index panels, const float* factors,
                        Word* codes, float* scales);

  void (*add_mask)(const float* mask, Index count, float* scores);
  void (*apply_bool_mask)(const std::uint8_t* mask, Index count, float* scores);

  /// Turns rows of `count` scores, a multiple of kPanel, into weights relative to each row's peak.
  /// Writes each state's peak and total.
  void (*weigh)(float* scores, Index stride, Index count, const States& states);
  /// Adds the states of the next keys. A state that has seen no key changes no bit of the other.
  void (*merge)(const States& states, const float* next);
  /// Turns scores into weights and, unless they are null, the weights' gradients into those of the
  /// natural scores. Both are [rows][count].
  void (*differentiate)(const attention::RowTerms* terms, Index rows, Index count, float* scores,
                        float* gradients);

  float (*dot)(const float* a, const float* b, Index count);
  bool (*all_finite)(const Rows& x);
};

}  // namespace nybble::cpu
