#include "backends/cpu/attention/problem.h"

#include <limits>
#include <numbers>

#include "backends/cpu/convert.h"

namespace nybble::cpu::attention {
namespace {

constexpr float kHidden = -std::numeric_limits<float>::infinity();

void copy_padded(const float* from, Index size, float* to) {
  std::fill(std::copy_n(from, size, to), to + round_up(size, kPanel), 0.F);
}

}  // namespace

Problem::Problem(const primitive::Attention& params, const Array& q, Index key_heads, Index keys,
                 const Array* mask)
    : params_(params),
      batches_(q.shape[0]),
      queries_(q.shape[1]),
      key_heads_(key_heads),
      group_(q.shape[2] / key_heads),
      keys_(keys),
      mask_(mask) {
  if (mask != nullptr) mask_strides_ = score_strides(*mask);
}

float Problem::score_factor() const {
  return static_cast<float>(params_.scale * std::numbers::log2e);
}

Span Problem::keys_of(Index query) const {
  const Index position = query + keys_ - queries_;
  return Span{position + 1 - params_.window, position + (params_.causal ? 1 : params_.window)}
      .within(keys());
}

Span Problem::keys_seen_by(Span rows) const {
  return {keys_of(rows.first / group_).first, keys_of((rows.end - 1) / group_).end};
}

Span Problem::rows_that_see(Span keys) const {
  const Span positions{keys.first - (params_.causal ? 0 : params_.window - 1),
                       keys.end - 1 + params_.window};
  const Index lag = keys_ - queries_;
  const Span queries = Span{positions.first - lag, positions.end - lag}.within({0, queries_});
  return {queries.first * group_, queries.end * group_};
}

std::span<const Row> Problem::describe(Index head, Span rows, Row* out) const {
  const Index batch = head / key_heads_;
  const Index first_head = head % key_heads_ * group_;
  Index query = rows.first / group_;
  Index member = rows.first % group_;
  for (Index i = 0; i < rows.size(); ++i) {
    out[i] = {batch, first_head + member, query, keys_of(query)};
    if (++member < group_) continue;
    member = 0;
    ++query;
  }
  return {out, out + rows.size()};
}

Rows Problem::gather(const Array& x, std::span<const Row> rows, float* out) const {
  const Index size = x.shape[3];
  const Index padded = round_up(size, kPanel);
  for (Index i = 0; i < std::ssize(rows); ++i)
    copy_padded(x.data<float>() + by_query(rows[i]) * size, size, out + i * padded);
  return {out, padded, std::ssize(rows), padded};
}

void Problem::mask(std::span<const Row> rows, Span keys, float* scores, Index stride) const {
  const Index width = keys.panels() * kPanel;
  const bool all_seen =
      rows.back().keys.first <= keys.first && rows.front().keys.end >= keys.first + width;
  if (all_seen && mask_ == nullptr) return;
  for (const Row& row : rows) {
    const Span seen = row.keys.within(keys);
    std::fill(scores, scores + (seen.first - keys.first), kHidden);
    std::fill(scores + (seen.end - keys.first), scores + width, kHidden);
    if (mask_ != nullptr && !seen.empty())
      apply_mask(row, seen, scores + (seen.first - keys.first));
    scores += stride;
  }
}

void Problem::apply_mask(const Row& row, Span keys, float* scores) const {
  const Index step = mask_strides_[3];
  const Index start = row.offset(mask_strides_) + keys.first * step;
  const void* values = mask_->data() + start * itemsize(mask_->dtype);
  const DType dtype = mask_->dtype == DType::kBool ? DType::kBool : DType::kFloat32;
  alignas(64) float converted[kKeyTile];
  if (step != 1 || dtype != mask_->dtype) {
    convert({values, mask_->dtype, step}, {converted, dtype}, keys.size());
    values = converted;
  }
  if (dtype == DType::kBool) {
    loops_.apply_bool_mask(static_cast<const std::uint8_t*>(values), keys.size(), scores);
  } else {
    loops_.add_mask(static_cast<const float*>(values), keys.size(), scores);
  }
}

Strides score_strides(const Array& x) {
  Strides strides = Strides::filled(4, 0);
  for (Index axis = 0; axis < x.ndim(); ++axis) {
    if (x.shape[axis] != 1) strides[4 - x.ndim() + axis] = x.strides[axis];
  }
  return strides;
}

KeyRows::KeyRows(const Array& x, Index head, Index first)
    : size(x.shape[3]),
      stride(x.shape[2] * size),
      data(x.data<float>() + (head / x.shape[2] * x.shape[1] + first) * stride +
           head % x.shape[2] * size) {}

Rows KeyRows::copy(Index count, float* out) const {
  const Index padded = round_up(size, kPanel);
  for (Index key = 0; key < count; ++key)
    copy_padded(data + key * stride, size, out + key * padded);
  return {out, padded, count, padded};
}

Right<float> KeyRows::transpose(Index count, float* out) const {
  const auto interleave = kernels().interleave;
  const Index whole = count / kPanel * kPanel;
  for (Index key = 0; key < whole; key += kPanel) {
    interleave(
        {reinterpret_cast<const std::byte*>(data + key * stride), stride * Index{sizeof(float)}},
        size, reinterpret_cast<std::byte*>(out + key * size), kPanel * sizeof(float));
  }
  float* last = out + whole * size;
  if (whole < count) std::fill_n(last, size * kPanel, 0.F);
  for (Index key = whole; key < count; ++key) {
    for (Index i = 0; i < size; ++i) last[i * kPanel + key - whole] = data[key * stride + i];
  }
  return {out, kPanel, size * kPanel};
}

}  // namespace nybble::cpu::attention
