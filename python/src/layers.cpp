// The fused operations of neural networks.

#include <nanobind/stl/pair.h>

#include "binder.h"

namespace nybble::python {
namespace {

void bind_rope(Binder& bind) {
  const auto pairing = "pairing"_a = "adjacent";
  bind.function(
      "rope",
      [](const Tensor& x, const Tensor& positions, double base, Maybe<Index> dims,
         RopePairing pairs, Maybe<Index> frequency_dims) {
        return rope(x, positions, {base, dims, pairs, frequency_dims});
      },
      "Rotary position embedding of `x` [..., S, H, D] at integer `positions` [S].\n\nThe first "
      "`dims` values of each head turn, pair i by position * base^(-2i / frequency_dims).",
      "x"_a, "positions"_a, "base"_a = RopeOptions().base, "dims"_a = nb::none(), pairing,
      "frequency_dims"_a = nb::none());
  bind.function("rope_frequencies", rope_frequencies, "base^(-2i / dims) for each pair i.",
                "dims"_a, "base"_a = RopeOptions().base);
  bind.function(
      "rope_angles",
      [](const Tensor& positions, const std::vector<double>& frequencies, DType dtype) {
        const RopeAngles angles = rope_angles(positions, frequencies, dtype);
        return std::pair(angles.cos, angles.sin);
      },
      "The cosines and sines [S, pairs] of positions[s] * frequencies[i], for `apply_rope`.",
      "positions"_a, "frequencies"_a, "dtype"_a = "float32");
  bind.function(
      "apply_rope",
      [](const Tensor& x, const Tensor& cos, const Tensor& sin, RopePairing pairs) {
        return rope(x, RopeAngles{cos, sin}, pairs);
      },
      "As `rope`, by angles that were computed once for many layers.", "x"_a, "cos"_a, "sin"_a,
      pairing);
}

void bind_losses(Binder& bind) {
  const auto reduction = "reduction"_a = "mean";
  const auto ignore_index = "ignore_index"_a = LossOptions().ignore_index;
  bind.function(
      "cross_entropy",
      [](const Tensor& logits, const Tensor& targets, Reduction how, Index ignored) {
        return cross_entropy(logits, targets, {how, ignored});
      },
      "-log(softmax(logits)[target]) for `logits` [..., V] and integer `targets` [...].\n\n"
      "The mean is over the targets other than `ignore_index`.",
      "logits"_a, "targets"_a, nb::kw_only(), reduction, ignore_index);
  bind.function(
      "linear_cross_entropy",
      [](const Tensor& x, const Tensor& w, const Tensor& targets, const Maybe<Tensor>& bias,
         Activations activations, Reduction how, Index ignored) {
        return linear_cross_entropy(x, w, targets, {bias, activations}, {how, ignored});
      },
      "`cross_entropy` of `linear(x, w, bias)`, which holds only a few rows of logits at a time.",
      "x"_a, "w"_a, "targets"_a, "bias"_a = nb::none(), "activations"_a = "float", nb::kw_only(),
      reduction, ignore_index);
}

}  // namespace

void bind_layers(Binder& bind) {
  const auto weight = "weight"_a = nb::none();
  const auto eps = "eps"_a = 1e-5;
  bind.both("softmax", softmax, "exp(x), scaled to sum to one along `axis`.", "axis"_a = -1);
  bind.both("log_softmax", log_softmax, "log(softmax(x)), without underflow.", "axis"_a = -1);
  bind.function("gelu", gelu, "`x` times the normal distribution function of `x`.", "x"_a,
                "approximate"_a = "none");
  bind.function("swiglu", swiglu, "silu(gate) * up.", "gate"_a, "up"_a);
  bind.function("rms_norm", rms_norm,
                "Divides each row by its root mean square, then scales by `weight`.", "x"_a, weight,
                eps);
  bind.function("layer_norm", layer_norm,
                "As `rms_norm`, but subtracts each row's mean first and adds `bias` last.", "x"_a,
                weight, "bias"_a = nb::none(), eps);
  bind.function("embedding", embedding,
                "The rows of `table` that `ids` name. Only those of a quantized table are decoded.",
                "table"_a, "ids"_a, "dtype"_a = nb::none());
  bind_rope(bind);
  bind_losses(bind);
}

}  // namespace nybble::python
