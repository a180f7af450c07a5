// Attention's gradients. The weights are computed again, a block of rows by a step of keys at a
// time. A key's gradient adds the blocks in their order and a query's adds the tiles in theirs,
// however the work is split, so the thread count cannot change a bit.

#include <cmath>
#include <optional>

#include "backends/cpu/attention/problem.h"
#include "backends/cpu/attention/products.h"
#include "backends/cpu/run.h"
#include "core/parallel.h"
#include "nybble/device.h"

namespace nybble::cpu {
namespace attention {
namespace {

// A block's weights for one step fill half of the first-level cache. In int8, a key's weights in
// one block share a scale.
constexpr Index kBlockRows = 96;
// Enough rows to repay laying out each tile for them.
constexpr Index kTaskRows = 4 * kBlockRows;

struct Inputs {
  const Problem& problem;
  const Array& q;
  const Array& k;
  const Array& v;
  const Array& cotangent;
  const RowTerms* terms;  // [B, R, Hq]
};

// The gradients to work on; the others are null. Those of q and the mask are added to.
struct Gradients {
  const Array* q = nullptr;
  const Array* k = nullptr;
  const Array* v = nullptr;
  const Array* mask = nullptr;

  bool need_scores() const { return q != nullptr || k != nullptr || mask != nullptr; }
};

// Queries and keys are multiplied by the gradients of their scores. One that is not finite makes
// those NaN wherever it is seen, so it is needed nowhere, and must not spread to where it is
// hidden.
void zero_non_finite(float* values, const Rows& rows) {
  if (kernels().attention->all_finite(rows)) return;
  std::replace_if(
      values, values + rows.count * rows.size, [](float value) { return !std::isfinite(value); },
      0.F);
}

// The gradient of one tile of keys or values, while the blocks of rows are added to it.
class TileGradient {
 public:
  TileGradient(Precision precision, const Array& out, float factor)
      : out_(out),
        factor_(factor),
        padded_(round_up(out.shape[3], kPanel)),
        product_(precision, out.shape[3], kBlockRows),
        sums_(kKeyTile * padded_) {}

  void clear(Span tile) {
    std::fill_n(sums_.data(), round_up(tile.size(), kKeyStep) * padded_, 0.F);
  }
  void set_terms(const Rows& terms) { product_.set_terms(terms); }
  void add(const Rows& weights, Index first_row, Span step) {
    product_.add(weights, first_row, sums(step));
  }

  void store(Index head, Span tile) const {
    for_pieces(tile, kKeyStep, [&](Span step) {
      const KeyRows rows(out_, head, step.first);
      for (Index first = 0; first < rows.size; first += kPanel) {
        alignas(64) float turned[kKeyStep][kPanel];
        kernels().interleave({reinterpret_cast<const std::byte*>(sums(step) + first * kKeyStep),
                              sizeof(float) * kKeyStep},
                             kKeyStep, reinterpret_cast<std::byte*>(turned),
                             kPanel * sizeof(float));
        const Index count = std::min(kPanel, rows.size - first);
        for (Index key = 0; key < step.size(); ++key) {
          std::transform(turned[key], turned[key] + count, rows.data + key * rows.stride + first,
                         [factor = factor_](float sum) { return sum * factor; });
        }
      }
    });
  }

 private:
  // [padded_][kKeyStep]
  float* sums(Span step) const { return sums_.data() + step.first % kKeyTile * padded_; }

  const Array& out_;
  float factor_;
  Index padded_;
  RowSums product_;
  Scratch<float> sums_;
};

// One thread's walk over some rows and keys.
class Sweep {
 public:
  Sweep(const Inputs& in, const Gradients& out)
      : in_(in),
        out_(out),
        key_size_(round_up(in.k.shape[3], kPanel)),
        value_size_(round_up(in.v.shape[3], kPanel)),
        scores_(precision(), in.k.shape[3], kBlockRows, in.problem.score_factor()),
        weight_gradients_(precision(), in.v.shape[3], kBlockRows, 1),
        query_gradients_(precision(), key_size_, kBlockRows) {
    if (out.k != nullptr) key_gradients_.emplace(precision(), *out.k, scale());
    if (out.v != nullptr) value_gradients_.emplace(precision(), *out.v, 1);
    if (out.mask != nullptr) mask_strides_ = score_strides(*out.mask);
  }

  // `rows` is whole blocks, and `keys` whole tiles. The gradients of k and v need all rows.
  void run(Index head, Span rows, Span keys) {
    for_pieces(keys, kKeyTile, [&](Span tile) {
      if (key_gradients_) key_gradients_->clear(tile);
      if (value_gradients_) value_gradients_->clear(tile);
      const Span seeing = in_.problem.rows_that_see(tile).within(rows);
      if (!seeing.empty()) load_tile(head, tile);
      for_pieces(seeing, kBlockRows, [&](Span block) { run_block(head, block, tile); });
      if (key_gradients_) key_gradients_->store(head, tile);
      if (value_gradients_) value_gradients_->store(head, tile);
    });
  }

 private:
  Precision precision() const { return in_.problem.params().precision; }
  float scale() const { return static_cast<float>(in_.problem.params().scale); }

  void load_tile(Index head, Span tile) {
    const KeyRows keys(in_.k, head, tile.first);
    scores_.set_keys(keys.transpose(tile.size(), key_columns_.data()), tile);
    if (out_.need_scores()) {
      const KeyRows values(in_.v, head, tile.first);
      weight_gradients_.set_keys(values.transpose(tile.size(), value_columns_.data()), tile);
    }
    if (out_.q != nullptr) {
      zero_non_finite(key_rows_.data(), keys.copy(tile.size(), key_rows_.data()));
      query_gradients_.set_terms(key_rows_.data(), tile);
    }
  }

  void load_block(std::span<const Row> rows) {
    const Problem& problem = in_.problem;
    std::ranges::transform(rows, terms_,
                           [&](const Row& row) { return in_.terms[problem.by_query(row)]; });
    const Rows queries = problem.gather(in_.q, rows, queries_.data());
    scores_.set_rows(queries);
    if (key_gradients_) {
      zero_non_finite(queries_.data(), queries);
      key_gradients_->set_terms(queries);
    }
    const Rows cotangents = problem.gather(in_.cotangent, rows, cotangents_.data());
    if (out_.need_scores()) weight_gradients_.set_rows(cotangents);
    if (value_gradients_) value_gradients_->set_terms(cotangents);
  }

  void run_block(Index head, Span block, Span tile) {
    const auto rows = in_.problem.describe(head, block, rows_);
    load_block(rows);
    if (out_.q != nullptr) std::fill_n(query_sums_.data(), block.size() * key_size_, 0.F);
    for_pieces(tile, kKeyStep, [&](Span step) {
      const Span seeing = in_.problem.rows_that_see(step).within(block);
      if (seeing.empty()) return;
      run_step(Span{seeing.first - block.first, seeing.end - block.first}.aligned(kWordCodes),
               step);
    });
    if (out_.q != nullptr) add_query_gradients(rows);
  }

  // `part` counts from the block's first row.
  void run_step(Span part, Span step) {
    const std::span<const Row> rows(rows_ + part.first, part.size());
    const Index width = step.panels() * kPanel;
    float* weights = weights_.data();
    float* gradients = out_.need_scores() ? gradients_.data() : nullptr;

    scores_.compute(part, step, weights, width);
    in_.problem.mask(rows, step, weights, width);
    if (gradients != nullptr) weight_gradients_.compute(part, step, gradients, width);
    kernels().attention->differentiate(terms_ + part.first, part.size(), width, weights, gradients);

    const Rows of_scores{gradients, width, part.size(), width};
    if (value_gradients_)
      value_gradients_->add({weights, width, part.size(), width}, part.first, step);
    if (key_gradients_) key_gradients_->add(of_scores, part.first, step);
    if (out_.q != nullptr)
      query_gradients_.add(of_scores, step, query_sums_.data() + part.first * key_size_, key_size_);
    if (out_.mask != nullptr) add_mask_gradients(rows, step, of_scores);
  }

  void add_query_gradients(std::span<const Row> rows) const {
    const Index size = out_.q->shape[3];
    const float* sums = query_sums_.data();
    for (const Row& row : rows) {
      float* out = out_.q->data<float>() + in_.problem.by_query(row) * size;
      std::transform(out, out + size, sums, out,
                     [factor = scale()](float old, float sum) { return old + sum * factor; });
      sums += key_size_;
    }
  }

  void add_mask_gradients(std::span<const Row> rows, Span keys, const Rows& of_scores) const {
    const Index step = mask_strides_[3];
    const float* terms = of_scores.data;
    for (const Row& row : rows) {
      float* out = out_.mask->data<float>() + row.offset(mask_strides_) + keys.first * step;
      for (Index i = 0; i < keys.size(); ++i) out[i * step] += terms[i];
      terms += of_scores.stride;
    }
  }

  const Inputs& in_;
  Gradients out_;
  Strides mask_strides_;
  Index key_size_;
  Index value_size_;

  Dots scores_;
  Dots weight_gradients_;
  KeySums query_gradients_;
  std::optional<TileGradient> key_gradients_;
  std::optional<TileGradient> value_gradients_;

  // Of the tile.
  Scratch<float> key_columns_{kKeyTile * key_size_};
  Scratch<float> value_columns_{kKeyTile * value_size_};
  Scratch<float> key_rows_{kKeyTile * key_size_};
  // Of the block.
  Row rows_[kBlockRows]{};
  RowTerms terms_[kBlockRows]{};
  Scratch<float> queries_{kBlockRows * key_size_};
  Scratch<float> cotangents_{kBlockRows * value_size_};
  Scratch<float> query_sums_{kBlockRows * key_size_};
  // Of the step.
  Scratch<float> weights_{kBlockRows * kKeyStep};
  Scratch<float> gradients_{kBlockRows * kKeyStep};
};

// The mean of a row's weight gradients is its output times its cotangent. A cotangent of the
// log-sum-exp adds to each score's gradient in proportion to its weight, and so fits in there too.
Scratch<RowTerms> row_terms(const Array& y, const Array& normalizers, const Array& cotangent,
                            const Array& of_logsumexp) {
  const Index queries = y.shape[1];
  const Index heads = y.shape[2];
  const Index size = y.shape[3];
  Scratch<RowTerms> terms(y.shape[0] * queries * heads);
  const auto dot = kernels().attention->dot;
  parallel_ranges(y.shape[0] * queries, heads * size, [&](Index begin, Index end) {
    for (Index position = begin; position < end; ++position) {
      const Index first = position / queries * heads * queries + position % queries;
      for (Index head = 0; head < heads; ++head) {
        const Index row = position * heads + head;
        const Index by_head = first + head * queries;
        const float mean =
            dot(y.data<float>() + row * size, cotangent.data<float>() + row * size, size);
        terms.data()[row] = {normalizers.data<Normalizer>()[by_head],
                             mean - of_logsumexp.data<float>()[by_head]};
      }
    }
  });
  return terms;
}

void fill_zeros(const Array& x) {
  parallel_ranges(x.size(), 1, [&](Index begin, Index end) {
    std::fill(x.data<float>() + begin, x.data<float>() + end, 0.F);
  });
}

// A task owns a whole head, or else either a tile's gradients or those of some rows. The second way
// computes the weights twice, with seven products in place of five, but has more tasks than there
// are heads.
void differentiate_operands(const Inputs& in, const Gradients& out) {
  const Index heads = in.problem.heads();
  const Span rows = in.problem.rows();
  const Span keys = in.problem.keys();
  const bool by_keys = out.k != nullptr || out.v != nullptr;
  if (by_keys && out.q != nullptr && 5 * round_up(heads, threads()) <= 7 * heads) {
    parallel_for(heads, [&](Index head) { Sweep(in, out).run(head, rows, keys); });
    return;
  }
  const Index tiles = by_keys ? ceil_div(keys.size(), kKeyTile) : 0;
  const Index runs = out.q != nullptr ? ceil_div(rows.size(), kTaskRows) : 0;
  // Under a causal mask the first tiles and the last rows take longest, so they start first.
  parallel_for(heads * (tiles + runs), [&](Index task) {
    const Index index = task / heads;
    if (index < tiles) {
      Sweep(in, {.k = out.k, .v = out.v}).run(task % heads, rows, keys.piece(index, kKeyTile));
    } else {
      Sweep(in, {.q = out.q})
          .run(task % heads, rows.piece(tiles + runs - 1 - index, kTaskRows), keys);
    }
  });
}

// Tasks split the work only along the axes that the mask has, so no two add to one element.
void differentiate_mask(const Inputs& in, const Array& out) {
  const Problem& problem = in.problem;
  if (problem.heads() == 0 || problem.rows().empty() || problem.keys().empty()) return;
  const Strides strides = score_strides(out);
  const Span whole[] = {
      {0, in.q.shape[0]}, {0, problem.key_heads()}, problem.rows(), problem.keys()};
  Index units[] = {1, 1, kBlockRows * problem.group(), kKeyTile};
  Index tasks = 1;
  for (Index axis = 0; axis < 4; ++axis) {
    if (strides[axis] == 0) units[axis] = whole[axis].size();
    tasks *= ceil_div(whole[axis].size(), units[axis]);
  }
  parallel_for(tasks, [&](Index task) {
    Span own[4];
    for (Index axis = 0; axis < 4; ++axis) {
      const Index count = ceil_div(whole[axis].size(), units[axis]);
      own[axis] = whole[axis].piece(task % count, units[axis]);
      task /= count;
    }
    Sweep sweep(in, {.mask = &out});
    for (Index batch = own[0].first; batch < own[0].end; ++batch) {
      for (Index head = own[1].first; head < own[1].end; ++head)
        sweep.run(batch * problem.key_heads() + head, own[2], own[3]);
    }
  });
}

}  // namespace
}  // namespace attention

void run(const primitive::AttentionGradients& params, Arrays in, Arrays out) {
  const Array& k = *in[1];
  const attention::Problem problem(params.attention, *in[0], k.shape[2], k.shape[1], in[3]);
  const auto terms = attention::row_terms(*in[4], *in[5], *in[6], *in[7]);
  const attention::Inputs inputs{problem, *in[0], k, *in[2], *in[6], terms.data()};

  std::size_t taken = 0;
  const auto output = [&](int input) { return params.wanted[input] ? out[taken++] : nullptr; };
  const attention::Gradients operands{output(0), output(1), output(2)};
  if (operands.q != nullptr) attention::fill_zeros(*operands.q);
  attention::differentiate_operands(inputs, operands);
  if (const Array* mask = output(3)) {
    attention::fill_zeros(*mask);
    attention::differentiate_mask(inputs, *mask);
  }
}

}  // namespace nybble::cpu
