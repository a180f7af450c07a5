#include "nybble/ops/products.h"
#include "ops/checks.h"
#include "ops/int8_limit.h"

namespace nybble {
namespace {

const Op kLinear{.name = "linear", .takes_encoded = true};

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
  require_floating("linear", "x", x.dtype());
  require_floating("linear", "w", w.dtype());
  if (activations == Activations::kInt8 && w.format() && w.format()->block_size() == 0) {
    check_int8_depth("linear", w.shape()[1]);
  }
}

}  // namespace

std::vector<Tensor> linear_each(const Tensor& x, std::span<const Projection> projections,
                                Activations activations) {
  if (projections.empty()) return {};
  std::vector<Tensor> inputs;
  std::vector<TensorSpec> outputs;
  inputs.reserve(1 + 2 * projections.size());
  outputs.reserve(projections.size());
  inputs.push_back(dense(x, DType::kFloat32));
  for (const Projection& projection : projections) {
    check_projection(x, projection, activations);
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

Tensor linear(const Tensor& x, const Tensor& w, const LinearOptions& options) {
  const Projection projection{w, options.bias};
  return linear_each(x, {&projection, 1}, options.activations)[0];
}

}  // namespace nybble
