// Reductions, running sums and products, and sorting.

#include "binder.h"

namespace nybble::python {

NYBBLE_TYPE_NAME(TopK, "nybble._records.TopK");

namespace {

constexpr struct {
  const char* name;
  Tensor (*function)(const Tensor&, const AxisSet&, bool);
  const char* doc;
} kReductions[] = {
    {"max", max, "The largest value. NaN wins, and ties share the gradient."},
    {"min", min, "The smallest value. NaN wins, and ties share the gradient."},
    {"all", all, "Whether no value is zero."},
    {"any", any, "Whether some value is not zero."},
    {"logsumexp", logsumexp, "log(sum(exp(x))), without overflow."},
};

template <auto reduce>
Tensor reduce_in(const Tensor& x, const AxisSet& axis, Maybe<DType> dtype, bool keepdims) {
  return dtype ? reduce(x.cast(*dtype), axis, keepdims).cast(*dtype) : reduce(x, axis, keepdims);
}

template <auto order>
Tensor order_along(const Tensor& x, Maybe<Index> axis, bool descending) {
  return axis ? order(x, *axis, descending) : order(flatten(x), 0, descending);
}

Py<TopK> top(const Py<Tensor>& x, const Py<Index>& k, const Py<Index>& axis,
             const Py<bool>& largest) {
  Call call("topk");
  const std::tuple values{call(x), call(k), call(axis), call(largest)};
  const TopK result = call.run([&] { return std::apply(topk, values); });
  return {from_package("_records", "TopK")(result.values, result.indices)};
}

}  // namespace

void bind_reductions(Binder& bind) {
  const auto axis = "axis"_a = nb::none();
  const auto dtype = "dtype"_a = nb::none();
  const auto keepdims = "keepdims"_a = false;
  const nb::kw_only keywords;

  for (const auto& [name, function, doc] : kReductions)
    bind.both(name, function, doc, axis, keywords, keepdims);
  // No methods: x.amax is a part of a quantized tensor.
  bind.module.attr("amax") = bind.module.attr("max");
  bind.module.attr("amin") = bind.module.attr("min");
  bind.both("sum", reduce_in<sum>,
            "The sum over `axis`, or all axes. Integers and bools give int64.", axis, dtype,
            keywords, keepdims);
  bind.both("prod", reduce_in<prod>,
            "The product over `axis`, or all axes. Integers and bools give int64.", axis, dtype,
            keywords, keepdims);
  bind.both("mean", reduce_in<mean>, "The mean over `axis`, or all axes.", axis, dtype, keywords,
            keepdims);
  bind.both("var", var, "The sum of squared deviations from the mean, over the count minus `ddof`.",
            axis, keywords, keepdims, "ddof"_a = 0);
  bind.both("std", stddev, "The root of `var`.", axis, keywords, keepdims, "ddof"_a = 0);

  bind.both("cumsum", cumsum, "Running sums along `axis`, or the flattened tensor.", axis);
  bind.both("cumprod", cumprod, "Running products along `axis`, or the flattened tensor.", axis);

  bind.both("argmax", argmax,
            "Where the first largest value is along `axis`, or in the flattened tensor.", axis,
            keywords, keepdims);
  bind.both("argmin", argmin,
            "Where the first smallest value is along `axis`, or in the flattened tensor.", axis,
            keywords, keepdims);
  // No method: NumPy's sorts in place and PyTorch's gives a pair, so either reader would be misled.
  const auto last_axis = "axis"_a.none() = -1;
  const auto descending = "descending"_a = false;
  bind.function("sort", order_along<sort>,
                "A sorted copy. Equal values keep their order, and NaN counts as the largest.",
                "x"_a, last_axis, keywords, descending);
  bind.both("argsort", order_along<argsort>, "The indices that `sort` puts in order.", last_axis,
            keywords, descending);

  const char* doc = "The `k` largest or smallest values along `axis`, in order, and their indices.";
  bind.module.def("topk", top, doc, "x"_a, "k"_a, "axis"_a = -1, "largest"_a = true);
  bind.tensor.def("topk", top, doc, "k"_a, "axis"_a = -1, "largest"_a = true);
}

}  // namespace nybble::python
