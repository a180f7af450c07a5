#include "nybble/ops/loss.h"

#include <algorithm>

#include "nybble/ops/arrange.h"
#include "nybble/ops/creation.h"
#include "nybble/ops/indexing.h"
#include "nybble/ops/layers.h"
#include "nybble/ops/logic.h"
#include "nybble/ops/math.h"
#include "ops/axes.h"
#include "ops/linear.h"

namespace nybble {
namespace {

using primitive::CrossEntropy;

// The operands of both primitives, with ignored rows made harmless.
struct Rows {
  Rows(const Tensor& all_logits, const Tensor& all_targets, Index ignore_index)
      : counts(expand_dims(all_targets != ignore_index, 1)),
        logits(where(counts, all_logits, 0)),
        targets(where(counts, expand_dims(all_targets, 1), 0)) {}

  Tensor counts;
  Tensor logits;
  Tensor targets;
};

Tensor decompose_loss(const Primitive& params, Tensors inputs) {
  const Rows rows(inputs[0], inputs[1], std::get<CrossEntropy>(params).ignore_index);
  // Indexing would wrap a negative target, and refuses this one.
  const Tensor checked = where(rows.targets < 0, rows.targets - rows.logits.shape(1), rows.targets);
  return flatten(where(rows.counts, -take_along_axis(log_softmax(rows.logits), checked, 1), 0));
}

Tensor decompose_gradient(const Primitive& params, Tensors inputs) {
  const Rows rows(inputs[0], inputs[1],
                  std::get<primitive::CrossEntropyGradient>(params).ignore_index);
  const Tensor classes = arange(0, rows.logits.shape(1), 1, DType::kInt64, rows.logits.device());
  const Tensor excess = softmax(rows.logits) - (classes == rows.targets).cast(rows.logits.dtype());
  return where(rows.counts, excess * expand_dims(inputs[2], 1), 0);
}

const Op kLossGradient{.name = "cross_entropy_gradient", .decomposition = decompose_gradient};

Tensor logits_gradient(const Tensor& logits, const Tensor& targets, Index ignore_index,
                       const Tensor& t) {
  return dispatch(kLossGradient, primitive::CrossEntropyGradient{ignore_index},
                  {logits, targets, dense(t, logits.dtype())}, {logits.shape(), logits.dtype()});
}

const Op kLoss{.name = "cross_entropy",
               .rules = {{{kFirst | kSecond,
                           [](const Call& c, const Tensor& t) {
                             return logits_gradient(c.input(0), c.input(1),
                                                    c.params<CrossEntropy>().ignore_index, t);
                           }}}},
               .decomposition = decompose_loss};

Tensor row_losses(const Tensor& logits, const Tensor& targets, Index ignore_index) {
  return dispatch(kLoss, CrossEntropy{ignore_index}, {logits, targets},
                  {targets.shape(), logits.dtype()});
}

// The logits of x [M, K], a few rows at a time.
class Chunks {
 public:
  // The inputs are x, w, the bias and the targets.
  Chunks(std::vector<Tensor> inputs, Activations activations)
      : inputs_(std::move(inputs)), activations_(activations) {}

  // Calls `body(rows, logits, targets)` at least once.
  void for_each(FunctionRef<void(const Slice&, const Tensor&, const Tensor&)> body) const {
    // Enough rows for the product to repay reading the weight, and otherwise 16 MiB of logits.
    constexpr Index kLeastRows = 64;
    constexpr Index kLogits = 4 << 20;
    const Index step = std::max(kLeastRows, kLogits / inputs_[1].shape(0));
    const LinearOptions product{inputs_[2].defined() ? std::optional(inputs_[2]) : std::nullopt,
                                activations_};
    for (Index first = 0; first == 0 || first < inputs_[0].shape(0); first += step) {
      const Slice rows{first, first + step};
      body(rows, linear(inputs_[0][rows], inputs_[1], product), inputs_[3][rows]);
    }
  }

 private:
  std::vector<Tensor> inputs_;
  Activations activations_;
};

std::vector<Tensor> linear_loss_gradients(const Call& c, Tensors cotangents) {
  const auto& params = c.params<primitive::LinearCrossEntropy>();
  const Tensor x = c.input(0);
  const Tensor w = c.input(1);
  std::vector<Tensor> gradients(c.input_count());
  std::vector<Tensor> x_parts;
  const auto add_to = [](Tensor& total, const Tensor& term) {
    total = total.defined() ? total + term : term;
  };
  Chunks(c.inputs(), params.activations)
      .for_each([&](const Slice& rows, const Tensor& logits, const Tensor& targets) {
        const Tensor t = logits_gradient(logits, targets, params.ignore_index, cotangents[0][rows]);
        if (c.needs(0)) x_parts.push_back(linear_transposed(t, w));
        if (c.needs(1)) add_to(gradients[1], matmul(transpose(t), x[rows]));
        if (c.needs(2)) add_to(gradients[2], sum(t, 0));
      });
  if (c.needs(0)) gradients[0] = concatenate(x_parts);
  return gradients;
}

const Op kLinearLoss{.name = "linear_cross_entropy",
                     .joint = {kInputs, linear_loss_gradients},
                     .takes_encoded = true};

// The targets as a vector, once they are known to fit the rows of `x` and some classes.
Tensor checked_targets(std::string_view op, const Tensor& x, Index classes, const Tensor& targets) {
  require_integer(op, "targets", targets.dtype());
  if (x.ndim() == 0 || targets.shape() != sizes_between(x.shape(), 0, x.ndim() - 1) ||
      classes == 0) {
    throw ShapeError(message(op, ": got rows ", x.shape(), " of ", classes, " classes and targets ",
                             targets.shape(),
                             "; expected one target for each row, and at least one class"));
  }
  return flatten(dense(targets, DType::kInt64));
}

Tensor reduce(const Tensor& losses, const Tensor& targets, const LossOptions& options) {
  if (options.reduction == Reduction::kNone) return as_result(reshape(losses, targets.shape()));
  if (options.reduction == Reduction::kSum) return sum(losses);
  return sum(losses) / maximum(sum(targets.cast(DType::kInt64) != options.ignore_index), 1);
}

}  // namespace

Tensor cross_entropy(const Tensor& logits, const Tensor& targets, const LossOptions& options) {
  require_floating(kLoss.name, "logits", logits.dtype());
  const Index classes = row_length(logits.shape());
  const Tensor ids = checked_targets(kLoss.name, logits, classes, targets);
  const Tensor rows = reshape(dense(logits, widened(logits.dtype())), {ids.size(), classes});
  return reduce(row_losses(rows, ids, options.ignore_index), targets, options);
}

Tensor linear_cross_entropy(const Tensor& x, const Tensor& w, const Tensor& targets,
                            const LinearOptions& product, const LossOptions& options) {
  const std::string_view op = kLinearLoss.name;
  require_floating(op, "x", x.dtype());
  require_floating(op, "w", w.dtype());
  if (w.ndim() != 2 || row_length(x.shape()) != w.shape(1)) {
    throw ShapeError(
        message(op, ": got x ", x.shape(), " and w ", w.shape(), "; expected [..., K] and [V, K]"));
  }
  const Tensor ids = checked_targets(op, x, w.shape(0), targets);
  // In this dtype the logits are not rounded to 16 bits.
  const DType dtype = widened(promote_types(x.dtype(), w.dtype()));
  const Tensor rows = reshape(dense(x, dtype), {ids.size(), w.shape(1)});
  const Tensor bias = product.bias.value_or(Tensor());
  const Tensor losses = dispatch_composite(
      kLinearLoss, primitive::LinearCrossEntropy{options.ignore_index, product.activations},
      {rows, w, bias, ids}, [&] {
        std::vector<Tensor> parts;
        Chunks({rows, w, bias, ids}, product.activations)
            .for_each([&](const Slice&, const Tensor& logits, const Tensor& own) {
              parts.push_back(row_losses(logits, own, options.ignore_index));
            });
        return concatenate(parts);
      });
  return reduce(losses, targets, options);
}

}  // namespace nybble
