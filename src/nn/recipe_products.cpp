// The three products of a linear layer, on rounded operands:
//
//   y = x * w^T      dx = dy * w      dw = dy^T * x
//
// Blocks run along the axis that is summed, so each operand is rounded twice: by rows, and by
// columns. Only the column copies of x and w are kept for the backward pass.

#include <algorithm>
#include <utility>

#include "nn/recipe_impl.h"
#include "nn/routing.h"
#include "nybble/nybble.h"
#include "ops/axes.h"
#include "ops/encode.h"
#include "ops/linear.h"
#include "ops/segmented.h"
#include "tensor/recording.h"

namespace nybble::nn {
namespace {

constexpr Index kRoles = 3;

// Hides a layer's state from `checkpoint`, which would refuse a write to it.
class Unwatched {
 public:
  Unwatched() = default;
  Unwatched(const Unwatched&) = delete;
  Unwatched& operator=(const Unwatched&) = delete;
  ~Unwatched() { thread_mode().hides_reads = was_hidden_; }

 private:
  bool was_hidden_ = std::exchange(thread_mode().hides_reads, true);
};

// Rounds the operands of one matrix's products.
class Rounder {
 public:
  // `states` is [matrix, role, multiplier and history], if the recipe has a state.
  Rounder(std::shared_ptr<const Recipe::Impl> recipe, Tensor states, Index matrix)
      : recipe_(std::move(recipe)), states_(std::move(states)), matrix_(matrix) {}

  // Takes delayed scaling's multipliers for `operands`, whose roles follow `first`, and moves their
  // state on. A recomputation gets the multipliers of its first run, and moves nothing.
  void begin(Role first, const std::vector<Tensor>& operands) {
    if (!recipe_->delayed) return;
    first_ = static_cast<Index>(first);
    multipliers_ = Watch::draw<Tensor>([&] {
      const Unwatched unwatched;
      const NoGrad unrecorded;
      const Tensor own = slice(states_[matrix_], 0, first_, first_ + std::ssize(operands));
      Tensor held = slice(own, 1, 0, 1).copy();
      std::vector<Tensor> peaks(operands.size());
      std::ranges::transform(operands, peaks.begin(), peak_of);
      assign(slice(own, 1, 1, 2), largest_of_ranks(stack(peaks)));
      for (Index i = 0; i < own.shape(0); ++i) {
        DelayedScaling(*recipe_->roundings.at(first_ + i).format, *recipe_->delayed, own[i])
            .update();
      }
      return held;
    });
  }

  Tensor rows(Role role, const Tensor& x) const {
    const Recipe::Impl::Rounding& rounding = recipe_->of(role);
    if (!rounding.format) return x.cast(DType::kBFloat16);
    if (!recipe_->delayed) return quantize(x, *rounding.format, rounding.options);
    return quantize_by(x, *rounding.format, multipliers_[static_cast<Index>(role) - first_], false);
  }

  Tensor columns(Role role, const Tensor& x) const {
    return rows(role, recipe_->of(role).transforms_columns ? hadamard_transform(transpose(x))
                                                           : contiguous(transpose(x)));
  }

 private:
  Tensor largest_of_ranks(const Tensor& peaks) const {
    const bool is_shared = recipe_->reduce_amax && is_training_ && distributed::size() > 1;
    return is_shared ? distributed::all_reduce(peaks, distributed::Reduce::kMax) : peaks;
  }

  std::shared_ptr<const Recipe::Impl> recipe_;
  Tensor states_;
  Index matrix_;
  bool is_training_ = !thread_mode().no_grad;
  Index first_ = 0;
  Tensor multipliers_;
};

// The state of `matrices` matrices, which is made at its first use; undefined if there is none.
Tensor state_in(const Tensor& scaling, const Recipe::Impl& recipe, Index matrices, Device device) {
  if (!recipe.delayed) return {};
  const Shape shape{matrices, kRoles, 1 + recipe.delayed->history};
  const bool is_training = !thread_mode().no_grad;
  const Unwatched unwatched;
  const NoGrad unrecorded;
  if (scaling.size() == 0) {
    Tensor fresh = zeros(shape, DType::kFloat32, device);
    assign(slice(fresh, 2, 0, 1), 1);
    if (!is_training) return fresh;
    set_data(scaling, fresh);
  }
  if (scaling.shape() != shape) {
    throw ShapeError(message("linear: the layer's scaling is ", scaling.shape(), "; a history of ",
                             recipe.delayed->history, " needs ", shape));
  }
  return is_training ? scaling : scaling.copy();
}

// a * b^T, exact but for the float32 sums.
Tensor product(const Tensor& a, const Tensor& b, const std::optional<Tensor>& bias = {}) {
  if (a.format() && multiplies_stored(a, b, Activations::kFloat)) return linear(a, b, {bias});
  return matmul(a.dequantize(DType::kFloat32), transpose(b.dequantize(DType::kFloat32)), bias);
}

// The inputs of the recorded call.
enum Input : std::uint8_t { kX, kW, kBias, kXColumns, kWColumns };

std::vector<Tensor> gradients(Rounder rounder, const Call& c, const Tensor& dy) {
  const Unwatched unwatched;
  rounder.begin(Role::kGradient, {dy});
  std::vector<Tensor> result(c.input_count());
  if (c.needs(kX)) result[kX] = product(rounder.rows(Role::kGradient, dy), c.input(kWColumns));
  if (c.needs(kW)) result[kW] = product(rounder.columns(Role::kGradient, dy), c.input(kXColumns));
  if (c.needs(kBias)) result[kBias] = sum(dy, 0);
  return result;
}

// `x` [M, K] and `w` [N, K] are plain float32.
Tensor rounded_linear(Rounder rounder, const Tensor& x, const Tensor& w,
                      const std::optional<Tensor>& bias) {
  std::vector<Tensor> inputs{x, w, bias.value_or(Tensor()), {}, {}};
  admit("linear", inputs);
  rounder.begin(Role::kInput, {x, w});
  const Unwatched unwatched;
  Tensor y;
  {
    const NoGrad unrecorded;
    y = product(rounder.rows(Role::kInput, x), rounder.rows(Role::kWeight, w), bias);
  }
  if (!will_record(inputs)) return y;
  // The copies are tracked, so that the gradients can be differentiated in turn.
  if (will_record({w})) inputs[kXColumns] = rounder.columns(Role::kInput, x);
  if (will_record({x})) inputs[kWColumns] = rounder.columns(Role::kWeight, w);
  const auto rule = [rounder](const Call& c, Tensors dy) { return gradients(rounder, c, dy[0]); };
  record(std::make_unique<ClosureRule>(ClosureRule{"linear", kLaterInputs, rule}), inputs, {&y, 1});
  return y;
}

Tensor rounded_weight(const Recipe::Impl& recipe, const Tensor& w) {
  const Recipe::Impl::Rounding& rounding = recipe.of(Role::kWeight);
  return w.format() == rounding.format ? w : quantize(w, *rounding.format, rounding.options);
}

Tensor apply_recipe(const std::shared_ptr<const Recipe::Impl>& recipe, const Tensor& x,
                    const Tensor& w, const std::optional<Tensor>& bias, const Tensor& states,
                    Index matrix) {
  if (recipe->rounds_only_weights) return linear(x, rounded_weight(*recipe, w), {bias});
  if (x.ndim() == 0 || w.ndim() != 2 || x.shape(-1) != w.shape(1) ||
      (bias && bias->shape() != Shape{w.shape(0)})) {
    throw ShapeError(message("linear: got x ", x.shape(), " and w ", w.shape(),
                             "; expected [..., K] and [N, K], and any bias [N]"));
  }
  require_floating("linear", "x", x.dtype());
  require_floating("linear", "w", w.dtype());
  const Tensor rows = as_matrix(x.dequantize(DType::kFloat32));
  const Tensor y = rounded_linear({recipe, states, matrix}, rows, w.dequantize(DType::kFloat32),
                                  bias ? std::optional(bias->cast(DType::kFloat32)) : bias);
  Shape shape = x.shape();
  shape.back() = w.shape(0);
  return reshape(y, shape).cast(promote_types(x.dtype(), w.dtype()));
}

// Each expert has scales of its own, so each is a product of its own.
Tensor experts_under(const std::shared_ptr<const Recipe::Impl>& recipe, const Tensor& rows,
                     const Tensor& counts, std::span<const Tensor, 3> stacks,
                     const Tensor& scaling) {
  const Tensor state = state_in(scaling, *recipe, 3 * counts.size(), rows.device());
  std::vector<Tensor> results;
  results.reserve(counts.size());
  for (Index first = 0; const Index count : counts.to_vector<Index>()) {
    const Index expert = std::ssize(results);
    const auto through = [&](Index part, const Tensor& x) {
      return apply_recipe(recipe, x, stacks[part][expert], {}, state, 3 * expert + part);
    };
    const Tensor x = slice(rows, 0, first, first + count);
    const Tensor gate = through(0, x);
    results.push_back(through(2, swiglu(gate, through(1, x))));
    first += count;
  }
  return concatenate(results);
}

}  // namespace

Tensor autocast_linear(const Tensor& x, const Tensor& w, const std::optional<Tensor>& bias,
                       const Tensor& scaling) {
  const auto recipe = recipe_in_force();
  if (!recipe) return linear(x, w, {bias});
  return apply_recipe(recipe, x, w, bias, state_in(scaling, *recipe, 1, x.device()), 0);
}

Tensor autocast_experts(const Tensor& x, const Tensor& scores, Index chosen, const Tensor& gate,
                        const Tensor& up, const Tensor& down, const Tensor& scaling) {
  const Index count = row_length(scores.shape());
  const Index hidden = row_length(down.shape());
  const Index width = row_length(x.shape());
  if (x.ndim() == 0 || row_count(scores.shape()) != row_count(x.shape()) ||
      gate.shape() != Shape{count, hidden, width} || up.shape() != gate.shape() ||
      down.shape() != Shape{count, width, hidden}) {
    throw ShapeError(message("experts: got x ", x.shape(), ", scores ", scores.shape(), ", gate ",
                             gate.shape(), ", up ", up.shape(), " and down ", down.shape(),
                             "; expected [..., D], [..., E], twice [E, H, D], and [E, D, H]"));
  }
  if (chosen < 1 || chosen > count) {
    throw ValueError(message("experts: cannot choose ", chosen, " of ", count));
  }
  if (x.size() == 0) return x;
  const auto recipe = recipe_in_force();
  const auto run = [&](const Tensor& rows, const Tensor& counts) {
    if (recipe) return experts_under(recipe, rows, counts, std::array{gate, up, down}, scaling);
    const auto through = [&](const Tensor& input, const Tensor& w) {
      return linear_by_expert(input, w, counts, Activations::kFloat);
    };
    return through(swiglu(through(rows, gate), through(rows, up)), down);
  };
  return reshape(route_to_experts(reshape(x, {-1, width}), reshape(scores, {-1, count}), chosen,
                                  /*normalizes=*/true, run),
                 x.shape());
}

}  // namespace nybble::nn
