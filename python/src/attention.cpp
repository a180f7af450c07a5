// Attention and its cache.

#include <nanobind/stl/pair.h>

#include "binder.h"
#include "exclusive.h"

namespace nybble::python {

struct Keys;
NYBBLE_TYPE_NAME(Keys, "nybble._typing.TensorLike | nybble._core.KvCache");

namespace {

using Cache = Exclusive<KvCache>;

Tensor attend(const Py<Tensor>& queries, const Py<Keys>& keys, const Py<Maybe<Tensor>>& values,
              const Py<Maybe<Tensor>>& mask, const Py<bool>& causal, const Py<Maybe<double>>& scale,
              const Py<Precision>& precision, const Py<Maybe<Index>>& window) {
  Call call("attention");
  const Tensor q = call(queries);
  const Maybe<Tensor> v = call(values);
  const AttentionOptions options{call(mask), call(causal), call(scale), call(precision),
                                 call(window)};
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

std::pair<Tensor, Tensor> attend_with_logsumexp(const Tensor& q, const Tensor& k, const Tensor& v,
                                                const Maybe<Tensor>& mask, bool causal,
                                                Maybe<double> scale, Precision precision,
                                                Maybe<Index> window) {
  const auto result = attention_with_logsumexp(q, k, v, {mask, causal, scale, precision, window});
  return {result.output, result.logsumexp};
}

std::pair<Tensor, Tensor> attend_and_project(const Tensor& q, const Tensor& k, const Tensor& v,
                                             const Tensor& w, const Maybe<Tensor>& bias,
                                             const Maybe<Tensor>& mask, bool causal,
                                             Maybe<double> scale, Precision precision,
                                             Maybe<Index> window) {
  const auto result =
      projected_attention(q, k, v, {w, bias}, {mask, causal, scale, precision, window});
  return {result.output, result.heads};
}

void bind_cache(Binder& bind) {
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
          "reserve",
          [](Cache& self, const Py<Index>& positions) {
            Call call("reserve");
            self.claim(call)->reserve(call(positions));
          },
          "Says that the cache will come to hold this many positions, so that it grows only once.",
          "positions"_a)
      .def(
          "truncate",
          [](Cache& self, const Py<Index>& size) {
            Call call("truncate");
            self.claim(call)->truncate(call(size));
          },
          "Forgets all but the first `size` positions.", "size"_a);
}

}  // namespace

void bind_attention(Binder& bind) {
  bind_cache(bind);
  const auto mask = "mask"_a = nb::none();
  const auto causal = "causal"_a = false;
  const auto scale = "scale"_a = nb::none();
  const auto precision = "precision"_a = "float";
  const auto window = "window"_a = nb::none();
  bind.module.def("attention", attend,
                  "softmax(scale * q k^T + mask) v, for each head.\n\n"
                  "`q` is [B, R, Hq, D], `k` is [B, C, Hk, D] and `v` is [B, C, Hk, Dv]; a KvCache "
                  "may stand for the last two. "
                  "`mask` broadcasts to [B, Hq, R, C]: it is added if float, and true means "
                  "visible if bool. The last query lines up with the last key. `causal` hides the "
                  "keys after a query, and `window` those that far from it or farther. With 'int8' "
                  "precision all products are of integers, for an error of about 1%.",
                  "q"_a, "k"_a, "v"_a = nb::none(), mask, causal, scale, precision, window);
  bind.function("attention_with_logsumexp", attend_with_logsumexp,
                "The result of `attention`, and the natural logarithm [B, Hq, R] of each softmax's "
                "denominator.",
                "q"_a, "k"_a, "v"_a, mask, causal, scale, precision, window);
  bind.function(
      "projected_attention", attend_and_project,
      "`attention`, then `linear` over its merged heads.\n\n`w` is [N, Hq * Dv], in any format. "
      "Gives the projection [B, R, N] and the heads [B, R, Hq, Dv].",
      "q"_a, "k"_a, "v"_a, "w"_a, "bias"_a = nb::none(), mask, causal, scale, precision, window);
}

}  // namespace nybble::python
