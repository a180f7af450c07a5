#include "backends/cpu/attention/products.h"

namespace nybble::cpu::attention {
namespace {

Index words(Index codes) { return ceil_div(codes, kWordCodes); }

template <class T>
Right<T> from_panel(Right<T> right, Index panel) {
  right.data += panel * right.panel_stride;
  return right;
}

}  // namespace

Dots::Dots(Precision precision, Index size, Index most_rows, float factor)
    : int8_(precision == Precision::kInt8), size_(size), factor_(factor) {
  const Index padded = round_up(size, kPanel);
  if (!int8_) {
    rows_ = Scratch<float>(most_rows * padded);
    return;
  }
  row_codes_ = Scratch<Word>(most_rows * words(padded));
  row_scales_ = Scratch<float>(most_rows);
  key_codes_ = Scratch<Word>(kKeyTile * words(size));
  key_scales_ = Scratch<float>(kKeyTile);
}

void Dots::set_rows(const Rows& rows) {
  const auto scaled = [factor = factor_](float value) { return value * factor; };
  if (!int8_) {
    std::transform(rows.data, rows.data + rows.count * rows.size, rows_.data(), scaled);
    return;
  }
  float* scales = row_scales_.data();
  loops_.round_rows(rows, nullptr, row_codes_.data(), scales);
  std::transform(scales, scales + rows.count, scales, scaled);
}

void Dots::set_keys(Right<float> columns, Span keys) {
  origin_ = keys.first;
  keys_ = columns;
  if (int8_) {
    loops_.round_columns(columns, size_, keys.panels(), nullptr, key_codes_.data(),
                         key_scales_.data());
  }
}

void Dots::set_keys(Right<Float16> columns, Span keys) {
  origin_ = keys.first;
  keys_ = columns;
}

void Dots::set_keys(const CodedKeys& columns, Span keys) {
  origin_ = keys.first;
  keys_ = columns;
}

void Dots::compute(Span rows, Span keys, float* out, Index stride) const {
  const Index padded = round_up(size_, kPanel);
  const Index panel = (keys.first - origin_) / kPanel;
  const Index depth = int8_ ? words(size_) : size_;
  const Product product{out, stride, rows.size(), depth, keys.panels(), false, upcoming_};
  if (int8_) {
    const Right<Word> codes{key_codes_.data(), kPanel, words(size_) * kPanel};
    loops_.multiply_codes({row_codes_.data() + rows.first * words(padded), words(padded)},
                          row_scales_.data() + rows.first, from_panel(codes, panel),
                          key_scales_.data() + panel * kPanel, product);
    return;
  }
  const Left<float> left{rows_.data() + rows.first * padded, padded};
  if (const auto* halves = std::get_if<Right<Float16>>(&keys_)) {
    loops_.multiply_halves(left, from_panel(*halves, panel), product);
  } else if (const auto* coded = std::get_if<CodedKeys>(&keys_)) {
    const Right<std::int8_t>& codes = *coded;
    loops_.multiply_keys(left, {from_panel(codes, panel), from_panel(coded->scales, panel)},
                         product);
  } else {
    loops_.multiply(left, from_panel(std::get<Right<float>>(keys_), panel), product);
  }
}

KeySums::KeySums(Precision precision, Index size, Index most_rows)
    : int8_(precision == Precision::kInt8), padded_(round_up(size, kPanel)) {
  if (!int8_) return;
  term_codes_ = Scratch<Word>(words(kKeyTile) * padded_);
  term_scales_ = Scratch<float>::zeros(kKeyTile);  // Read in whole panels.
  weight_codes_ = Scratch<Word>(most_rows * words(kKeyStep));
  weight_scales_ = Scratch<float>(most_rows);
}

void KeySums::set_terms(const float* terms, Span keys) {
  origin_ = keys.first;
  terms_ = terms;
  if (int8_) {
    loops_.round_stacked_rows({terms, padded_, keys.size(), padded_}, term_codes_.data(),
                              term_scales_.data());
  }
}

void KeySums::set_terms(const Float16* terms, Span keys) {
  origin_ = keys.first;
  terms_ = terms;
}

void KeySums::set_terms(const CodedValues& terms, Span keys) {
  origin_ = keys.first;
  terms_ = terms;
}

void KeySums::compute(const Rows& weights, Span keys, float* out, Index stride) const {
  if (int8_) {
    multiply_codes(weights, keys, out, stride, false);
    return;
  }
  multiply_floats(weights, keys, out, stride, false);
  // Zero times infinity is NaN. That is rare, so it is mended afterward.
  if (loops_.all_finite({out, stride, weights.count, padded_})) return;
  for (Index row = 0; row < weights.count; ++row)
    skip_zeros(weights.data + row * weights.stride, keys, out + row * stride);
}

void KeySums::add(const Rows& weights, Span keys, float* out, Index stride) const {
  if (int8_) {
    multiply_codes(weights, keys, out, stride, true);
  } else {
    multiply_floats(weights, keys, out, stride, true);
  }
}

void KeySums::multiply_floats(const Rows& weights, Span keys, float* out, Index stride,
                              bool adds) const {
  const Left<float> left{weights.data, weights.stride};
  const Index start = (keys.first - origin_) * padded_;
  const Product product{out, stride, weights.count, keys.size(), padded_ / kPanel, adds, upcoming_};
  if (const auto* halves = std::get_if<const Float16*>(&terms_)) {
    loops_.multiply_halves(left, {*halves + start, padded_}, product);
  } else if (const auto* coded = std::get_if<CodedValues>(&terms_)) {
    const float* scales = coded->scales + (keys.first - origin_) * coded->blocks;
    loops_.multiply_values(left, {{coded->data + start, padded_}, scales, coded->blocks}, product);
  } else {
    loops_.multiply(left, {std::get<const float*>(terms_) + start, padded_}, product);
  }
}

void KeySums::multiply_codes(const Rows& weights, Span keys, float* out, Index stride,
                             bool adds) const {
  // Only `add` takes negative weights.
  const auto multiply = adds ? loops_.multiply_codes : loops_.multiply_positive_codes;
  for_pieces(keys, kKeyStep, [&](Span step) {
    const Index width = step.panels() * kPanel;
    const Index start = step.first - origin_;
    loops_.round_rows(
        {weights.data + (step.first - keys.first), weights.stride, weights.count, width},
        term_scales_.data() + start, weight_codes_.data(), weight_scales_.data());
    multiply({weight_codes_.data(), words(width)}, weight_scales_.data(),
             {term_codes_.data() + words(start) * padded_, padded_}, nullptr,
             {out, stride, weights.count, words(step.size()), padded_ / kPanel,
              adds || step.first > keys.first});
  });
}

// Sums one row over its runs of other weights than zero. Finite terms give the same bits so.
void KeySums::skip_zeros(const float* weights, Span keys, float* out) const {
  std::fill_n(out, padded_, 0.F);
  const float* end = weights + keys.size();
  for (const float* run = weights; run < end;) {
    const float* stop = std::find(run, end, 0.F);
    const Span part{keys.first + (run - weights), keys.first + (stop - weights)};
    multiply_floats({run, 0, 1}, part, out, 0, true);
    run = std::find_if(stop, end, [](float weight) { return weight != 0; });
  }
}

RowSums::RowSums(Precision precision, Index size, Index most_rows)
    : int8_(precision == Precision::kInt8), size_(size) {
  if (!int8_) return;
  term_codes_ = Scratch<Word>(words(most_rows) * round_up(size, kPanel));
  term_scales_ = Scratch<float>(most_rows);
  weight_codes_ = Scratch<Word>(words(most_rows) * kKeyStep);
}

void RowSums::set_terms(const Rows& terms) {
  terms_ = terms;
  if (int8_) loops_.round_stacked_rows(terms, term_codes_.data(), term_scales_.data());
}

void RowSums::add(const Rows& weights, Index first, float* out) const {
  const Right<float> right{weights.data, weights.stride};
  const Index depth = int8_ ? words(weights.count) : weights.count;
  const Product product{out, kKeyStep, size_, depth, weights.size / kPanel, true};
  if (!int8_) {
    loops_.multiply({terms_.data + first * terms_.stride, 1, terms_.stride}, right, product);
    return;
  }
  alignas(64) float scales[kKeyStep];
  loops_.round_columns(right, weights.count, product.panels, term_scales_.data() + first,
                       weight_codes_.data(), scales);
  loops_.multiply_codes({term_codes_.data() + words(first) * terms_.size, 1, terms_.size}, nullptr,
                        {weight_codes_.data(), kPanel, depth * kPanel}, scales, product);
}

}  // namespace nybble::cpu::attention
