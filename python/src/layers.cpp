// The fused operations of neural networks.

#include <nanobind/stl/pair.h>

#include "binder.h"
#include "exclusive.h"

namespace nybble::python {

struct Keys;
NYBBLE_TYPE_NAME(Keys, "nybble._typing.TensorLike | nybble._core.KvCache");

namespace {

using Cache = Exclusive<KvCache>;

Tensor attend(const Py<Tensor>& queries, const Py<Keys>& keys, const Py<Maybe<Tensor>>& values,
              const Py<Maybe<Tensor>>& mask, const Py<bool>& causal,
              const Py<Maybe<double>>& scale) {
  Call call("attention");
  const Tensor q = call(queries);
  const Maybe<Tensor> v = call(values);
  const AttentionOptions options{call(mask), call(causal), call(scale)};
  if (nb::isinstance<Cache>(keys.object) == v.has_value())
    throw ValueError("attention: expected either k and v, or a KvCache in place of both");
  if (v) {
    const auto k = call.parse<Tensor>(keys.object);
    return call.run([&] { return attention(q, k, *v, options); });
  }
  if (!nb::inst_ready(keys.object))
    throw ValueError("attention: the KvCache was never initialized");
  const auto cache = nb::inst_ptr<Cache>(keys.object)->claim(call);
  return call.run_long([&] { return attention(q, *cache, options); });
}

void bind_attention(Binder& bind) {
  nb::class_<Cache>(
      bind.module, "KvCache",
      "The keys and values of one attention layer so far. For inference, on one thread at a time.",
      nb::is_final())
      .def(
          "__init__",
          [](Cache* self, const Py<DType>& dtype) {
            new (self) Cache(KvCache(Call("KvCache")(dtype)));
          },
          "dtype"_a = "float16")
      .def("__len__", [](Cache& self) { return self.claim(Call("len"))->size(); })
      .def(
          "append",
          [](Cache& self, const Py<Tensor>& keys, const Py<Tensor>& values) {
            Call call("append");
            const Tensor k = call(keys);
            const Tensor v = call(values);
            const auto cache = self.claim(call);
            call.run([&] { cache->append(k, v); });
          },
          "Adds the positions of `k` [B, S, H, D] and `v` [B, S, H, Dv].", "k"_a, "v"_a)
      .def(
          "truncate",
          [](Cache& self, const Py<Index>& size) {
            Call call("truncate");
            self.claim(call)->truncate(call(size));
          },
          "Forgets all but the first `size` positions.", "size"_a);

  bind.module.def("attention", attend,
                  "softmax(scale * q k^T + mask) v, for each head.\n\n"
                  "`q` is [B, R, Hq, D], `k` is [B, C, Hk, D] and `v` is [B, C, Hk, Dv]; a KvCache "
                  "may stand for the last two. "
                  "`mask` broadcasts to [B, Hq, R, C]: it is added if float, and true means "
                  "visible if bool. With `causal`, the last query lines up with the last key.",
                  "q"_a, "k"_a, "v"_a = nb::none(), "mask"_a = nb::none(), "causal"_a = false,
                  "scale"_a = nb::none());
}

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
  bind_attention(bind);
}

}  // namespace nybble::python
