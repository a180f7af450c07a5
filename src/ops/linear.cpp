#include "ops/linear.h"

#include "backends/backend.h"
#include "nybble/ops/math.h"
#include "nybble/ops/products.h"
#include "ops/axes.h"
#include "ops/int8_limit.h"
#include "tensor/recording.h"

namespace nybble {
namespace {

Tensor linear_of_cotangent(const Call& c, const Tensor& t) { return linear(t, c.input(1)); }
Tensor outer_of_cotangent(const Call& c, const Tensor& t) {
  return matmul(transpose(as_matrix(c.input(0))), as_matrix(t));
}

// x times w, for a w that is quantized or packed.
const Op kLinearTransposed{
    .name = "linear_transposed",
    .rules = {{{kSecond, linear_of_cotangent}, {kFirst, outer_of_cotangent}}},
    .takes_encoded = true};

// Gradients pass straight through the rounding of activations.
Tensor input_gradient(const Call& c, const Tensor& t) { return linear_transposed(t, c.input(1)); }
Tensor weight_gradient(const Call& c, const Tensor& t) {
  return matmul(transpose(as_matrix(t)), as_matrix(c.input(0)));
}

// These rules are for one projection. Several are run together only when nothing is recorded.
const Op kLinear{.name = "linear",
                 .rules = {{{kSecond, input_gradient}, {kFirst, weight_gradient}, kPassThrough}},
                 .takes_encoded = true};

// The kernel sums in float32.
bool needs_more_precision(const Tensor& x, const Tensor& w, Activations activations) {
  return activations == Activations::kFloat &&
         widened(promote_types(x.dtype(), w.dtype())) != DType::kFloat32;
}

void check_projection(const Tensor& x, const Projection& projection, Activations activations) {
  const Tensor& w = projection.weight;
  if (x.ndim() == 0 || w.ndim() != 2 || x.shape().back() != w.shape()[1]) {
    throw ShapeError(message("linear: got x ", x.shape(), " and w ", w.shape(),
                             "; expected [..., K] and [N, K]"));
  }
  if (projection.bias && projection.bias->shape() != Shape{w.shape()[0]}) {
    throw ShapeError(message("linear: got w ", w.shape(), " and bias ", projection.bias->shape(),
                             "; expected [N, K] and [N]"));
  }
  if (needs_more_precision(x, w, activations) && is_complex(promote_types(x.dtype(), w.dtype())))
    return;
  require_floating("linear", "x", x.dtype());
  require_floating("linear", "w", w.dtype());
  if (projection.bias) require_floating("linear", "bias", projection.bias->dtype());
  check_int8_depth("linear", w, activations);
}

std::vector<Tensor> run_together(const Tensor& x, std::span<const Projection> projections,
                                 Activations activations) {
  std::vector<Tensor> inputs;
  std::vector<TensorSpec> outputs;
  inputs.reserve(1 + 2 * projections.size());
  outputs.reserve(projections.size());
  if (multiplies_stored(x, projections[0].weight, activations)) {
    inputs.push_back(array_of(x).is_plain() ? dense(x) : x);
  } else {
    inputs.push_back(dense(x, DType::kFloat32));
  }
  for (const Projection& projection : projections) {
    inputs.push_back(projection.weight);
    inputs.push_back(dense(projection.bias, DType::kFloat32));
    outputs.push_back({x.shape(), DType::kFloat32});
    outputs.back().shape.back() = projection.weight.shape()[0];
  }
  std::vector<Tensor> results =
      dispatch_many(kLinear, primitive::Linear{activations}, inputs, outputs);
  for (std::size_t i = 0; i < results.size(); ++i) {
    results[i] = results[i].cast(promote_types(x.dtype(), projections[i].weight.dtype()));
  }
  return results;
}

}  // namespace

bool multiplies_stored(const Tensor& x, const Tensor& w, Activations activations) {
  return activations == Activations::kFloat && x.device() == w.device() &&
         x.device().backend().multiplies_stored(array_of(x), array_of(w));
}

Tensor linear_transposed(const Tensor& x, const Tensor& w) {
  if (array_of(w).is_plain() || x.dtype() != DType::kFloat32)
    return matmul(x, w.dequantize(x.dtype()));
  Shape shape = x.shape();
  shape.back() = w.shape(1);
  return dispatch(kLinearTransposed, primitive::LinearTransposed{}, {dense(x), w},
                  {shape, DType::kFloat32});
}

Tensor linear(const Tensor& x, const Tensor& w, const LinearOptions& options) {
  const Projection projection{w, options.bias};
  check_projection(x, projection, options.activations);
  if (needs_more_precision(x, w, options.activations)) {
    return matmul(x, transpose(w.dequantize(widened(w.dtype()))), options.bias);
  }
  // This has the same bits, and needs no float32 copies of the input and the result.
  if (is_half(x.dtype()) && w.dtype() == x.dtype() && array_of(w).is_plain() &&
      options.activations == Activations::kFloat) {
    return matmul(x, transpose(w), options.bias);
  }
  return run_together(x, {&projection, 1}, options.activations)[0];
}

std::vector<Tensor> linear_each(const Tensor& x, std::span<const Projection> projections,
                                Activations activations) {
  bool together = !projections.empty();
  for (const Projection& each : projections) {
    check_projection(x, each, activations);
    together = together && !needs_more_precision(x, each.weight, activations) &&
               !multiplies_stored(x, each.weight, activations) &&
               !will_record({x, each.weight, each.bias.value_or(Tensor())});
  }
  if (together) return run_together(x, projections, activations);

  std::vector<Tensor> results;
  results.reserve(projections.size());
  for (const Projection& each : projections)
    results.push_back(linear(x, each.weight, {each.bias, activations}));
  return results;
}

}  // namespace nybble
