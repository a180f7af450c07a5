#include "ops/attention_formula.h"

#include <limits>

#include "nybble/ops/creation.h"
#include "nybble/ops/layers.h"
#include "nybble/ops/logic.h"
#include "nybble/ops/math.h"
#include "nybble/ops/products.h"
#include "nybble/ops/reduce.h"
#include "ops/axes.h"

namespace nybble {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

// [B, S, Hk * G, D] as [B, Hk, G, S, D].
Tensor by_key_head(const Tensor& x, Index key_heads) {
  return transpose(
      reshape(x, {x.shape(0), x.shape(1), key_heads, x.shape(2) / key_heads, x.shape(3)}),
      Axes{0, 2, 3, 1, 4});
}

// The reverse.
Tensor by_position(const Tensor& x) {
  return as_result(reshape(transpose(x, Axes{0, 3, 1, 2, 4}),
                           {x.shape(0), x.shape(3), x.shape(1) * x.shape(2), x.shape(4)}));
}

Tensor flipped(const Tensor& x) { return swapaxes(x, -1, -2); }

// An operand by key head. A product with a weight of zero would spread a value that is not finite,
// so those are taken out, and put back where they are seen.
struct Split {
  Split(const Tensor& x, Index key_heads) {
    const Tensor all = by_key_head(x, key_heads);
    is_bad = ~isfinite(all);
    finite = where(is_bad, 0, all);
  }

  Tensor is_bad;
  Tensor finite;
};

// NaN where `condition` holds and `otherwise` elsewhere, in the dtype of `like`.
Tensor nan_where(const Tensor& condition, double otherwise, const Tensor& like) {
  return where(condition, kNan, full({1}, otherwise, like.dtype(), like.device()));
}

// Which keys `causal` and the window leave each query: [R, C].
Tensor in_reach(const primitive::Attention& params, const Tensor& q, Index keys) {
  const Index queries = q.shape(1);
  const Tensor distance = reshape(arange(keys - queries, keys, 1, {}, q.device()), {queries, 1}) -
                          arange(0, keys, 1, {}, q.device());
  return (distance < params.window) & (distance > (params.causal ? -1 : -params.window));
}

// The softmax and what leads to it. Scores are [B, Hk, G, R, C].
struct Softmax {
  Softmax(const primitive::Attention& params, Tensors inputs)
      : key_heads(inputs[1].shape(2)),
        merged{inputs[0].shape(0), inputs[0].shape(2), inputs[0].shape(1), inputs[1].shape(1)},
        q(inputs[0], key_heads),
        k(inputs[1], key_heads),
        v(inputs[2], key_heads) {
    scores = matmul(q.finite * params.scale, flipped(k.finite)) +
             nan_where(any(q.is_bad, -1, true) | flipped(any(k.is_bad, -1, true)), 0, q.finite);
    Tensor visible = in_reach(params, inputs[0], merged[3]);
    if (inputs[3].defined()) {
      const Tensor mask = reshape(broadcast_to(inputs[3], merged), scores.shape());
      if (mask.dtype() == DType::kBool) {
        visible = visible & mask;
      } else {
        const Tensor terms = mask.cast(scores.dtype());
        visible = visible & ~(terms <= primitive::kHidingMask);
        scores = scores + terms;
      }
    }
    // A row that sees nothing takes its softmax over zeros, which is then discarded, to avoid NaN.
    sees_any = any(visible, -1, true);
    scores = where(sees_any, where(visible, scores, -kInfinity), 0);
    weights = where(sees_any, softmax(scores), 0);
  }

  Tensor output() const {
    const Tensor reached = matmul(weights.detach(), v.is_bad.cast(weights.dtype())) > 0;
    return matmul(weights, v.finite) *
           nan_where(reached, 1, weights);  // A factor reaches gradients too.
  }

  Index key_heads;
  Shape merged;  // [B, Hq, R, C]
  Split q;
  Split k;
  Split v;
  Tensor scores;
  Tensor sees_any;
  Tensor weights;
};

// Sums `x` over the axes along which `shape` broadcasts to it.
Tensor sum_to(const Tensor& x, const Shape& shape) {
  const Shape padded = joined(Shape::filled(x.ndim() - shape.size(), 1), shape);
  Axes repeated;
  for (Index axis = 0; axis < x.ndim(); ++axis) {
    if (padded[axis] != x.shape(axis)) repeated.push_back(axis);
  }
  return reshape(sum(x, repeated), shape);
}

}  // namespace

std::array<Tensor, 2> attention_formula(const primitive::Attention& params, Tensors inputs) {
  const Softmax s(params, inputs);
  const Tensor logarithms = where(s.sees_any, logsumexp(s.scores, -1, true), -kInfinity);
  return {by_position(s.output()), as_result(reshape(logarithms, sizes_between(s.merged, 0, 3)))};
}

Tensor attention_gradient_formula(const primitive::Attention& params, Tensors inputs,
                                  Tensors cotangents, std::size_t index) {
  const Softmax s(params, inputs);
  const auto over_rows = [](const Tensor& weights, const Tensor& terms) {
    return by_position(sum(matmul(flipped(weights), terms), 2, true));
  };
  const Tensor of_output = by_key_head(cotangents[0], s.key_heads);
  if (index == 2) return over_rows(s.weights, of_output);

  const Tensor mean = sum(s.output() * of_output, -1, true);
  const Tensor of_scores = s.weights * (matmul(of_output, flipped(s.v.finite)) - mean +
                                        reshape(cotangents[1], mean.shape()));
  if (index == 0) return by_position(matmul(of_scores, s.k.finite)) * params.scale;
  if (index == 1) return over_rows(of_scores, s.q.finite) * params.scale;
  // Adding zero takes the sign off a hidden key's zero, which would tell of its value.
  return sum_to(reshape(of_scores, s.merged), inputs[3].shape()) + 0;
}

Tensor with_int8_values(const Tensor& x) {
  if (x.size() == 0) return x;
  const Tensor fixed = x.detach();
  const Tensor step = max(abs(fixed), -1, true) / 127;
  return where(step > 0, round(fixed / step) * step, fixed) + (x - fixed);
}

}  // namespace nybble
