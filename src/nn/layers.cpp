#include <cmath>

#include "core/integers.h"
#include "core/message.h"
#include "nybble/nybble.h"

namespace nybble::nn {
namespace {

Shape checked(std::string_view layer, Shape sizes) {
  for (const Index size : sizes) {
    if (size < 1)
      throw ValueError(message(layer, ": got a size of ", size, "; expected 1 or more"));
  }
  return sizes;
}

Tensor random_weight(std::string_view layer, const Shape& shape, Index inputs) {
  const Tensor draws = uniform(default_rng(), checked(layer, shape));
  return variable((2 * draws - 1) / std::sqrt(inputs));
}

Index checked_head_size(Index width, Index heads, const SelfAttentionOptions& options) {
  const Index key_heads = options.key_heads.value_or(heads);
  checked("Attention", {width, heads, key_heads});
  if (width % heads != 0 || heads % key_heads != 0) {
    throw ValueError(message("Attention: got a width of ", width, ", ", heads, " heads and ",
                             key_heads, " key heads; each must divide the one before"));
  }
  return width / heads;
}

}  // namespace

Linear::Linear(Index inputs, Index outputs, bool has_bias)
    : weight(add("weight", random_weight("Linear", {outputs, inputs}, inputs))),
      scaling(add("scaling", zeros({0}))) {
  if (has_bias) bias = add("bias", random_weight("Linear", {outputs}, inputs));
}

Lora::Lora(const Linear& layer, Index rank, std::optional<double> alpha)
    : base(add("base", layer)),
      a(add("a", random_weight("Lora", {rank, layer.weight.shape(1)}, layer.weight.shape(1)))),
      b(add("b", variable(zeros({layer.weight.shape(0), rank})))),
      scale(alpha ? *alpha / static_cast<double>(rank) : 2) {
  base.freeze();
  to(layer.weight.device());
}

Tensor Lora::operator()(const Tensor& x) const {
  const Tensor y = base(x);
  return (y + linear(linear(x, a) * scale, b)).cast(y.dtype());
}

Tensor Lora::merged() const {
  const NoGrad constant;
  return matmul(b * scale, a, base.weight.dequantize(DType::kFloat32));
}

Embedding::Embedding(Index count, Index width)
    : weight(add("weight", variable(normal(default_rng(), checked("Embedding", {count, width}))))) {
}

Tensor Embedding::operator()(const Tensor& ids) const { return embedding(weight, ids); }

RmsNorm::RmsNorm(Index width, double epsilon)
    : weight(add("weight", variable(ones(checked("RmsNorm", {width}))))), eps(epsilon) {}

Tensor RmsNorm::operator()(const Tensor& x) const { return rms_norm(x, weight, eps); }

LayerNorm::LayerNorm(Index width, double epsilon)
    : weight(add("weight", variable(ones(checked("LayerNorm", {width}))))),
      bias(add("bias", variable(zeros({width})))),
      eps(epsilon) {}

Tensor LayerNorm::operator()(const Tensor& x) const { return layer_norm(x, weight, bias, eps); }

Attention::Attention(Index width, Index heads, const SelfAttentionOptions& given)
    : options(given),
      head_size(checked_head_size(width, heads, given)),
      query(add("query", Linear(width, width, given.bias))),
      key(add("key", Linear(width, given.key_heads.value_or(heads) * head_size, given.bias))),
      value(add("value", Linear(width, key.weight.shape(0), given.bias))),
      output(add("output", Linear(width, width, given.bias))) {}

Tensor Attention::operator()(const Tensor& x, const std::optional<Tensor>& mask) const {
  if (x.ndim() != 3)
    throw ShapeError(message("Attention: got ", x.shape(), "; expected [B, S, width]"));
  const auto heads = [&](const Linear& layer, bool rotates) {
    Tensor y =
        reshape(layer(x), {x.shape(0), x.shape(1), layer.weight.shape(0) / head_size, head_size});
    if (!rotates || !options.rope_base) return y;
    return rope(y, arange(0, x.shape(1), 1, DType::kInt64, x.device()), {*options.rope_base});
  };
  const Tensor q = heads(query, true);
  const Tensor k = heads(key, true);
  const Tensor v = heads(value, false);
  return output(flatten(attention(q, k, v, {.mask = mask, .causal = options.causal}), 2));
}

Mlp::Mlp(Index width, Index hidden, bool has_bias)
    : gate(add("gate", Linear(width, hidden, has_bias))),
      up(add("up", Linear(width, hidden, has_bias))),
      down(add("down", Linear(hidden, width, has_bias))) {}

Tensor Mlp::operator()(const Tensor& x) const {
  const Tensor opening = gate(x);
  return down(swiglu(opening, up(x)));
}

Experts::Experts(Index width, Index hidden, Index count, Index per_token)
    : chosen(per_token),
      router(add("router", random_weight("Experts", {count, width}, width))),
      gate(add("gate", random_weight("Experts", {count, hidden, width}, width))),
      up(add("up", random_weight("Experts", {count, hidden, width}, width))),
      down(add("down", random_weight("Experts", {count, width, hidden}, hidden))),
      scaling(add("scaling", zeros({0}))) {}

Tensor Experts::operator()(const Tensor& x) const {
  return autocast_experts(x, linear(x, router), chosen, gate, up, down, scaling);
}

}  // namespace nybble::nn
