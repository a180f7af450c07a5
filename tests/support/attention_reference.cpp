#include "support/attention_reference.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <numeric>

#include "core/shapes.h"
#include "nybble/ops/shape.h"

namespace nybble::testing::reference {
namespace {

using Doubles = std::vector<double>;

Doubles read(const Tensor& x) { return x.defined() ? x.to_vector<double>() : Doubles(); }

// Each head's keys or values together, or a long reference waits for memory.
Doubles read_by_head(const Tensor& x) { return read(swapaxes(x, 1, 2)); }

Tensor from_by_head(const Doubles& values, const Shape& shape) {
  return swapaxes(tensor(values, Shape{shape[0], shape[2], shape[1], shape[3]}), 1, 2);
}

double dot(const double* a, const double* b, Index count) {
  return std::transform_reduce(a, a + count, b, 0.0);
}

void add_scaled(double* sums, double factor, const double* terms, Index count) {
  for (Index i = 0; i < count; ++i) sums[i] += factor * terms[i];
}

// One query of one head at a time.
class Loops {
 public:
  Loops(const Tensor& q, const Tensor& k, const Tensor& v, const AttentionOptions& options,
        const AttentionCotangents& cotangents)
      : options_(options),
        q_shape_(q.shape()),
        k_shape_(k.shape()),
        v_shape_(v.shape()),
        scale_(options.scale.value_or(1 / std::sqrt(std::max<Index>(q.shape(3), 1)))),
        differentiates_(cotangents.output.defined()),
        q_(read(q)),
        k_(read_by_head(k)),
        v_(read_by_head(v)),
        mask_(read(options.mask.value_or(Tensor()))),
        of_output_(read(cotangents.output)),
        of_logsumexp_(read(cotangents.logsumexp)),
        output_(row_count(q_shape_) * v.shape(3)),
        logsumexp_(row_count(q_shape_)),
        dq_(q_.size()),
        dk_(k_.size()),
        dv_(v_.size()),
        dmask_(mask_.size()) {
    of_logsumexp_.resize(logsumexp_.size());
  }

  AttentionParts run() {
    const Shape rows = {q_shape_[0], q_shape_[2], q_shape_[1]};
    for (Index i = 0; i < element_count(rows); ++i) {
      const Index batch = i / rows[2] / rows[1];
      const Index head = i / rows[2] % rows[1];
      const Index query = i % rows[2];
      const Index row = (batch * rows[2] + query) * rows[1] + head;
      find_visible(batch, head, query);
      logsumexp_[i] = attend(row);
      if (differentiates_) differentiate(row, of_logsumexp_[i]);
    }
    AttentionParts parts{tensor(output_, Shape{rows[0], rows[2], rows[1], v_shape_[3]}),
                         tensor(logsumexp_, rows)};
    if (!differentiates_) return parts;
    parts.dq = tensor(dq_, q_shape_);
    parts.dk = from_by_head(dk_, k_shape_);
    parts.dv = from_by_head(dv_, v_shape_);
    if (adds_mask()) parts.dmask = tensor(dmask_, options_.mask->shape());
    return parts;
  }

 private:
  struct Key {
    Index row;  // In k and v.
    Index in_mask;
    double weight;  // Its score at first.
    double gradient;
  };

  bool adds_mask() const { return options_.mask && options_.mask->dtype() != DType::kBool; }

  Index mask_index(const Shape& at) const {
    const Shape& shape = options_.mask->shape();
    Index index = 0;
    for (Index axis = 0; axis < shape.size(); ++axis)
      index = index * shape[axis] + at[4 - shape.size() + axis] % shape[axis];
    return index;
  }

  void find_visible(Index batch, Index head, Index query) {
    const Index keys = k_shape_[1];
    const Index key_head = head * k_shape_[2] / q_shape_[2];
    visible_.clear();
    for (Index c = 0; c < keys; ++c) {
      const Index ahead = c - (query + keys - q_shape_[1]);
      if ((options_.causal && ahead > 0) ||
          (options_.window && std::abs(ahead) >= *options_.window))
        continue;
      Key key{(batch * k_shape_[2] + key_head) * keys + c};
      if (options_.mask) {
        key.in_mask = mask_index({batch, head, query, c});
        key.weight = adds_mask() ? mask_[key.in_mask] : std::log(mask_[key.in_mask]);
      }
      if (key.weight > -FLT_MAX) visible_.push_back(key);
    }
  }

  // Gives the log-sum-exp.
  double attend(Index row) {
    const Index size = q_shape_[3];
    const Index value_size = v_shape_[3];
    double peak = -HUGE_VAL;
    for (Key& key : visible_) {
      key.weight += scale_ * dot(q_.data() + row * size, k_.data() + key.row * size, size);
      peak = std::max(peak, key.weight);
    }
    double total = 0;
    for (Key& key : visible_) total += key.weight = std::exp(key.weight - peak);
    for (Key& key : visible_) {
      key.weight /= total;
      add_scaled(output_.data() + row * value_size, key.weight, v_.data() + key.row * value_size,
                 value_size);
    }
    return peak + std::log(total);
  }

  void differentiate(Index row, double of_logsumexp) {
    const Index size = q_shape_[3];
    const Index value_size = v_shape_[3];
    const double* cotangent = of_output_.data() + row * value_size;
    double mean = 0;
    for (Key& key : visible_) {
      key.gradient = dot(cotangent, v_.data() + key.row * value_size, value_size);
      mean += key.weight * key.gradient;
    }
    for (const Key& key : visible_) {
      const double of_score = key.weight * (key.gradient - mean + of_logsumexp);
      add_scaled(dq_.data() + row * size, scale_ * of_score, k_.data() + key.row * size, size);
      add_scaled(dk_.data() + key.row * size, scale_ * of_score, q_.data() + row * size, size);
      add_scaled(dv_.data() + key.row * value_size, key.weight, cotangent, value_size);
      if (options_.mask) dmask_[key.in_mask] += of_score;
    }
  }

  const AttentionOptions& options_;
  Shape q_shape_, k_shape_, v_shape_;
  double scale_;
  bool differentiates_;
  Doubles q_, k_, v_, mask_, of_output_, of_logsumexp_;
  Doubles output_, logsumexp_, dq_, dk_, dv_, dmask_;
  std::vector<Key> visible_;
};

}  // namespace

AttentionParts attention_parts(const Tensor& q, const Tensor& k, const Tensor& v,
                               const AttentionOptions& options,
                               const AttentionCotangents& cotangents) {
  return Loops(q, k, v, options, cotangents).run();
}

Tensor attention(const Tensor& q, const Tensor& k, const Tensor& v,
                 const AttentionOptions& options) {
  return attention_parts(q, k, v, options).output;
}

}  // namespace nybble::testing::reference
