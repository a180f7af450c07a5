// Subscripts, gathers and scatters, and storage that a program manages itself.

#include "binder.h"
#include "exclusive.h"

namespace nybble::python {

struct TensorTuple;
NYBBLE_TYPE_NAME(TensorTuple, "tuple[nybble._core.Tensor, ...]");

namespace {

using Subscripts = std::vector<Subscript>;

// Numbers that are written out must fit the target, and are not rounded to float32 on the way.
Operand assigned(Call& call, const Py<Operand>& value, nb::handle target) {
  PyObject* given = value.object.ptr();
  if (PyList_Check(given) || PyTuple_Check(given) || PyRange_Check(given) ||
      PyComplex_Check(given)) {
    const nb::object made =
        from_package("_arrays", "to_assigned")(value.object, target.attr("dtype"));
    if (!made.is_none()) return call.beside_arguments(made);
  }
  return call(value);
}

void set_item(const Py<TensorOnly>& self, const Py<Subscripts>& key, const Py<Operand>& value) {
  Call call("assign", alone(self.object));
  const TensorOnly target = call(self);
  const Subscripts subscripts = call(key);
  const Operand operand = assigned(call, value, self.object);
  call.run_in_place(target, [&] { assign(target, subscripts, operand); });
}

// A tuple, so that it serves as a subscript.
Py<TensorTuple> nonzero_indices(const Py<Tensor>& x) {
  return {nb::tuple(nb::cast(adapt("nonzero", nonzero)(x)))};
}

Tensor gathered(const Tensor& x, const Tensor& indices, const Maybe<WindowAxes>& axes,
                const Maybe<Shape>& sizes) {
  if (axes.has_value() != sizes.has_value())
    throw ValueError("gather: give both axes and sizes, or neither");
  return axes ? gather(x, indices, *axes, *sizes) : gather(x, indices);
}

Tensor scattered(const Tensor& x, const Tensor& indices, const Tensor& updates,
                 const Maybe<WindowAxes>& axes) {
  return axes ? scatter(x, indices, updates, *axes) : scatter(x, indices, updates);
}

void bind_storage(Binder& bind) {
  bind.function(
      "element_offset", element_offset,
      "How many elements from the first one of `x` the one at `position` lies, by its strides.",
      "x"_a, "position"_a);
  bind.module.def(
      "copy_elements",
      [](const Py<TensorOnly>& target, const Py<Tensor>& source, const Py<Shape>& position,
         const Py<Index>& count) {
        Call call("copy_elements");
        const std::tuple values{call(target), call(source), call(position), call(count)};
        call.run_in_place(std::get<0>(values), [&] { std::apply(copy_elements, values); });
      },
      "Copies `count` elements of `source`, in row-major order from `position`, to the start of "
      "`target`.",
      "target"_a, "source"_a, "position"_a, "count"_a);

  using Growing = Exclusive<GrowingTensor>;
  nb::class_<Growing>(bind.module, "GrowingTensor",
                      "A tensor that grows along axis 0 into reserved space, and so never moves.",
                      nb::is_final())
      .def(
          "__init__",
          [](Growing* self, const Py<Shape>& shape, const Py<Index>& capacity,
             const Py<DType>& dtype, const Py<Device>& device) {
            Call call("GrowingTensor");
            new (self)
                Growing(GrowingTensor{call(shape), call(capacity), call(dtype), call(device)});
          },
          "Zeros of `shape`, whose axis 0 may grow to the size `capacity`.", "shape"_a,
          "capacity"_a, "dtype"_a = "float32", "device"_a = "cpu")
      .def_prop_ro(
          "tensor", [](Growing& self) { return self.claim(Call("tensor"))->tensor(); },
          "A view of what it holds now.")
      .def_prop_ro(
          "capacity", [](Growing& self) { return self.claim(Call("capacity"))->capacity(); },
          "The size that axis 0 may reach.")
      .def(
          "append",
          [](Growing& self, const Py<Tensor>& items) {
            Call call("append");
            const auto growing = self.claim(call);
            call.set_device(growing->tensor().device());
            const Tensor values = call(items);
            call.run([&] { growing->append(values); });
          },
          "Appends one item, or several stacked on axis 0.", "items"_a);
}

}  // namespace

void bind_indexing(Binder& bind) {
  bind.tensor
      .def("__getitem__",
           adapt(
               "index", +[](const Tensor& x, const Subscripts& key) { return x[key]; }),
           "key"_a.none())
      .def("__setitem__", set_item, "key"_a.none(), "value"_a);
  const char* doc = "For each axis, the indices of the elements that are not zero.";
  bind.module.def("nonzero", nonzero_indices, doc, "x"_a);
  bind.tensor.def("nonzero", nonzero_indices, doc);

  bind.both("take", take, "The positions `indices` along `axis`, or of the flattened tensor.",
            "indices"_a, "axis"_a = nb::none());
  bind.both("take_along_axis", take_along_axis,
            "For each line along `axis`, the positions that the same line of `indices` holds.",
            "indices"_a, "axis"_a = -1);
  bind.function("gather", gathered,
                "StableHLO's gather: the window of `sizes` at each start, clamped to lie inside "
                "`x`.\n\nWithout `axes`, `indices` [..., k] name positions in the first k axes. "
                "PyTorch's gather is `take_along_axis`.",
                "x"_a, "indices"_a, "axes"_a = nb::none(), "sizes"_a = nb::none());
  bind.function("scatter", scattered,
                "A copy of `x` with `updates` added at the windows that `gather` would read.",
                "x"_a, "indices"_a, "updates"_a, "axes"_a = nb::none());
  bind.function("dynamic_slice", dynamic_slice,
                "A copy of the window of `sizes` at `starts`, clamped to lie inside `x`.", "x"_a,
                "starts"_a, "sizes"_a);
  bind.function("dynamic_update_slice", dynamic_update_slice,
                "A copy of `x` with `update` in place of the window at `starts`.", "x"_a,
                "update"_a, "starts"_a);
  bind_storage(bind);
}

}  // namespace nybble::python
