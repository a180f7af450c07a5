// Matrix products and contractions.

#include "binder.h"

namespace nybble::python {

struct TensordotAxes;
NYBBLE_TYPE_NAME(TensordotAxes, "int | collections.abc.Sequence[nybble._typing.Ints]");

namespace {

constexpr struct {
  const char* name;
  Tensor (*function)(const Tensor&, const Tensor&);
  const char* doc;
} kPlainProducts[] = {
    {"dot", dot, "Sums over the last axis of `a` and the last but one of `b`, or its only one."},
    {"outer", outer, "Every element of `a` times every element of `b`, as a matrix."},
    {"vdot", vdot, "The sum of conj(a) * b, with both flattened."},
};

void check_pair(const char* what, std::size_t size) {
  if (size != 2)
    throw ValueError(std::string(what) + " must have two entries, one for each operand");
}

Tensor general_dot(const Tensor& a, const Tensor& b, const std::vector<Axes>& contracting,
                   const std::vector<Axes>& batch, const std::vector<bool>& conjugate) {
  check_pair("dot_general: contracting", contracting.size());
  check_pair("dot_general: batch", batch.size());
  check_pair("dot_general: conjugate", conjugate.size());
  return dot_general(a, b, {contracting[0], batch[0], conjugate[0]},
                     {contracting[1], batch[1], conjugate[1]});
}

Tensor tensor_dot(const Py<Tensor>& left, const Py<Tensor>& right, const Py<TensordotAxes>& axes) {
  Call call("tensordot");
  const Tensor a = call(left);
  const Tensor b = call(right);
  if (!is_list(axes.object)) {
    const auto count = call.parse<Index>(axes.object);
    return call.run([&] { return tensordot(a, b, count); });
  }
  const auto pair = call.parse<std::vector<Axes>>(axes.object);
  check_pair("tensordot: axes", pair.size());
  return call.run([&] { return tensordot(a, b, pair[0], pair[1]); });
}

Tensor einstein_sum(const Py<std::string>& subscripts, const nb::args& operands) {
  Call call("einsum");
  const std::string equation = call(subscripts);
  const auto tensors = call.parse<std::vector<Tensor>>(operands);
  return call.run_long([&] { return einsum(equation, tensors); });
}

std::vector<Tensor> each_linear(const Tensor& x, const std::vector<Tensor>& weights,
                                const Maybe<std::vector<Maybe<Tensor>>>& biases,
                                Activations activations) {
  if (biases && biases->size() != weights.size())
    throw ValueError("linear_each: expected one bias, or None, for each weight");
  std::vector<Projection> projections(weights.size());
  for (std::size_t i = 0; i < weights.size(); ++i)
    projections[i] = {weights[i], biases ? (*biases)[i] : std::nullopt};
  return linear_each(x, projections, activations);
}

}  // namespace

void bind_products(Binder& bind) {
  const char* product =
      "The matrix product, as NumPy's. int8 by int8 gives exact int32.\n\n`bias` broadcasts "
      "to the result, and is added before the sums are rounded.";
  bind.function("matmul", matmul, product, "a"_a, "b"_a, "bias"_a = nb::none());
  bind.method("matmul", matmul, product, "b"_a, "bias"_a = nb::none());
  for (const auto& [name, function, doc] : kPlainProducts) {
    bind.function(name, function, doc, "a"_a, "b"_a);
    bind.method(name, function, doc, "b"_a);
  }
  bind.function("dot_general", general_dot,
                "Sums over the `contracting` axes, for each position of the `batch` axes.\n\nEach "
                "option is a pair: one entry for `a`, one for `b`. The result has the batch axes, "
                "then the others of `a`, then those of `b`.",
                "a"_a, "b"_a, "contracting"_a, "batch"_a = nb::make_tuple(nb::tuple(), nb::tuple()),
                "conjugate"_a = nb::make_tuple(false, false));
  bind.module
      .def("tensordot", tensor_dot,
           "Sums over the last `axes` axes of `a` and the first of `b`, or over a pair of lists of "
           "axes.",
           "a"_a, "b"_a, "axes"_a = 2)
      .def("einsum", einstein_sum,
           "Einstein summation in NumPy's notation, such as 'bij,bjk->bik'.",
           nb::sig("def einsum(subscripts: str, /, *operands: nybble._typing.TensorLike) -> "
                   "nybble._core.Tensor"));

  const auto activations = "activations"_a = "float";
  bind.function(
      "linear",
      [](const Tensor& x, const Tensor& w, const Maybe<Tensor>& bias, Activations precision) {
        return linear(x, w, {bias, precision});
      },
      "x @ w.T + bias, where `w` is [N, K] in any format.\n\nWith 'int8' activations `x` is "
      "rounded first, which is faster with quantized weights.",
      "x"_a, "w"_a, "bias"_a = nb::none(), activations);
  bind.function("linear_each", each_linear,
                "`linear` of one input with each of several weights, as one piece of work.", "x"_a,
                "weights"_a, "biases"_a = nb::none(), activations);
  bind.function(
      "segmented_linear",
      [](const Tensor& x, const Tensor& w, const Tensor& indices, const Tensor& counts,
         const Maybe<Tensor>& bias, Activations precision) {
        return segmented_linear(x, w, indices, counts, {bias, precision});
      },
      "`linear` for a mixture of experts: the s-th run of counts[s] rows of `x` takes "
      "w[indices[s]].\n\n`w` is [E, N, K] in any format, and `bias` is [E, N]. A segment with a "
      "negative index is ignored, and takes no rows. Rows that no segment reaches give zeros.",
      "x"_a, "w"_a, "indices"_a, "counts"_a, "bias"_a = nb::none(), activations);
}

}  // namespace nybble::python
