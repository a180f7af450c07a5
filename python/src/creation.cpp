// New tensors, random ones included.

#include "binder.h"

namespace nybble::python {
namespace {

DType or_float(Maybe<DType> dtype) { return dtype.value_or(DType::kFloat32); }

Tensor filled_like(const Tensor& x, Scalar value, Maybe<DType> dtype) {
  return full(x.shape(), value, dtype.value_or(x.dtype()), x.device());
}

template <auto draw, class... Parameters>
Tensor sample(Rng& rng, const Py<Parameters>&... arguments) {
  Call call("random");
  const std::tuple<Parameters...> values{call(arguments)...};
  return call.run(
      [&] { return std::apply([&](const auto&... all) { return draw(rng, all...); }, values); });
}

// nybble.random puts NumPy's names on these.
void bind_random(Binder& bind) {
  nb::class_<Rng>(bind.module, "_Rng", nb::is_final())
      .def("__init__",
           [](Rng* self, const Py<Seed>& seed) { new (self) Rng(Call("seed")(seed).value); })
      .def_static("shared", default_rng, nb::rv_policy::reference)
      .def("seed", [](Rng& rng, const Py<Seed>& seed) { rng.seed(Call("seed")(seed).value); })
      .def("uniform", sample<uniform, Shape, DType, Device>)
      .def("normal", sample<normal, Shape, DType, Device>)
      .def("randint", sample<randint, Index, Index, Shape, DType, Device>)
      .def("bernoulli", sample<bernoulli, double, Shape, Device>)
      .def("permutation", sample<permutation, Index, Device>);
}

}  // namespace

void bind_creation(Binder& bind) {
  const auto dtype = "dtype"_a = nb::none();
  const auto device = "device"_a = "cpu";

  bind.function("full", full,
                "`fill_value` everywhere, by default as bool, int64, float32 or complex64.",
                "shape"_a, "fill_value"_a, dtype, device);
  bind.function(
      "zeros",
      [](const Shape& shape, Maybe<DType> type, Device place) {
        return zeros(shape, or_float(type), place);
      },
      "Zeros, in float32 by default.", "shape"_a, dtype, device);
  bind.function(
      "ones",
      [](const Shape& shape, Maybe<DType> type, Device place) {
        return ones(shape, or_float(type), place);
      },
      "Ones, in float32 by default.", "shape"_a, dtype, device);
  bind.function("full_like", filled_like,
                "`fill_value` in the shape of `x`, and by default its dtype.", "x"_a,
                "fill_value"_a, dtype);
  bind.function(
      "zeros_like", [](const Tensor& x, Maybe<DType> type) { return filled_like(x, 0, type); },
      "Zeros in the shape of `x`, and by default its dtype.", "x"_a, dtype);
  bind.function(
      "ones_like", [](const Tensor& x, Maybe<DType> type) { return filled_like(x, 1, type); },
      "Ones in the shape of `x`, and by default its dtype.", "x"_a, dtype);
  bind.alias("empty", "zeros");
  bind.alias("empty_like", "zeros_like");

  bind.function(
      "arange",
      [](Scalar start, Maybe<Scalar> stop, Scalar step, Maybe<DType> type, Device place) {
        return arange(stop ? start : Scalar(0), stop.value_or(start), step, type, place);
      },
      "start, start + step, ... while short of `stop`. One number alone is the stop.", "start"_a,
      "stop"_a = nb::none(), "step"_a = 1, dtype, device);
  bind.function(
      "linspace",
      [](double start, double stop, Index count, Maybe<DType> type, Device place) {
        return linspace(start, stop, count, or_float(type), place);
      },
      "`num` evenly spaced values, from `start` to `stop` inclusive.", "start"_a, "stop"_a,
      "num"_a = 50, nb::kw_only(), dtype, device);
  bind.function(
      "eye",
      [](Index rows, Maybe<Index> columns, Index offset, Maybe<DType> type, Device place) {
        return eye(rows, columns, offset, or_float(type), place);
      },
      "An N by M matrix with ones on the diagonal that is `k` above the main one.", "N"_a,
      "M"_a = nb::none(), "k"_a = 0, dtype, device);
  bind_random(bind);
}

}  // namespace nybble::python
