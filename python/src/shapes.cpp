// Views, and operations that lay elements out anew.

#include "binder.h"

namespace nybble::python {
namespace {

// For methods that take x.f(2, 3) as well as x.f((2, 3)).
template <class Sizes>
auto spread(const char* name, Tensor (*function)(const Tensor&, const Sizes&)) {
  return [name, function](const Py<Tensor>& self, const nb::args& sizes) {
    nb::object packed = sizes.size() == 1 ? sizes[0] : nb::object(sizes);
    if (sizes.empty() && !std::is_same_v<Sizes, Shape>) packed = nb::none();
    return adapt(name, function)(self, {packed});
  };
}

void bind_views(Binder& bind) {
  const char* doc =
      "The same elements in another shape, where one size may be -1. A view if the strides allow "
      "it.";
  bind.function("reshape", reshape, doc, "x"_a, "shape"_a);
  bind.tensor.def("reshape", spread("reshape", reshape), doc,
                  nb::sig("def reshape(self, *shape: nybble._typing.Ints) -> nybble._core.Tensor"));
  doc = "A view whose axis i is axis `axes[i]` of `x`. By default the axes are reversed.";
  bind.function("transpose", transpose, doc, "x"_a, "axes"_a = nb::none());
  bind.tensor.def(
      "transpose", spread("transpose", transpose), doc,
      nb::sig("def transpose(self, *axes: nybble._typing.Ints) -> nybble._core.Tensor"));
  bind.alias("permute", "transpose");
  bind.tensor
      .def_prop_ro("T",
                   adapt(
                       "T", +[](const Tensor& x) { return transpose(x); }),
                   "A view with the axes reversed.")
      .def_prop_ro("mT",
                   adapt(
                       "mT", +[](const Tensor& x) { return swapaxes(x, -2, -1); }),
                   "A view with the last two axes exchanged.");

  bind.both("flatten", flatten,
            "Merges the axes from `start_axis` to `end_axis`. A view if the strides allow it.",
            "start_axis"_a = 0, "end_axis"_a = -1);
  bind.both("ravel", ravel, "The elements as a vector. A view if the strides allow it.");
  bind.both("squeeze", squeeze, "A view without `axis`, or without every axis of size 1.",
            "axis"_a = nb::none());
  bind.both("expand_dims", expand_dims, "A view with new axes of size 1.", "axis"_a);
  bind.alias("unsqueeze", "expand_dims");
  bind.both("swapaxes", swapaxes, "A view with two axes exchanged.", "axis1"_a, "axis2"_a);
  bind.both("moveaxis", moveaxis, "A view with axes moved to new places.", "source"_a,
            "destination"_a);
  bind.both("flip", flip, "A view that runs backward along `axis`, or all axes.",
            "axis"_a = nb::none());
  bind.alias("reverse", "flip");
  bind.both(
      "broadcast_to",
      [](const Tensor& x, const Shape& shape, const Maybe<Axes>& axes) {
        return axes ? broadcast_to(x, shape, *axes) : broadcast_to(x, shape);
      },
      "A read-only view that repeats `x` over `shape`. Axis i becomes `axes[i]`, if given.",
      "shape"_a, "axes"_a = nb::none());
  bind.both("contiguous", contiguous,
            "The same storage if `x` is row-major or quantized, and a row-major copy if not.");
  bind.alias("ascontiguousarray", "contiguous");
  // Not shapes, which may be single numbers: three of those are an axis and a range in C++.
  using List = std::vector<Index>;
  bind.function(
      "slice",
      [](const Tensor& x, const List& starts, const List& limits, const Maybe<List>& steps) {
        return slice(x, Shape(starts), Shape(limits), Shape(steps.value_or(List())));
      },
      "A view from `starts` up to `limits`, with one entry for each axis. Nothing is clamped.",
      "x"_a, "starts"_a, "limits"_a, "steps"_a = nb::none());
  bind.both(
      "split",
      [](const Tensor& x, const OneOrMany& cuts, Index axis) {
        return cuts.is_one ? split(x, cuts.values[0], axis) : split(x, cuts.values, axis);
      },
      "Views of so many equal parts of an axis, or of the parts between the given indices.",
      "indices_or_sections"_a, "axis"_a = 0);
  bind.both("unstack", unstack, "A view of each position along an axis, without that axis.",
            "axis"_a = 0);
}

Tensor rolled(const Tensor& x, const OneOrMany& shift, const AxisSet& axis) {
  if (shift.is_one) return roll(x, shift.values[0], axis);
  if (!axis.axes()) throw ShapeError("roll: got several shifts and no axis; give an axis for each");
  return roll(x, shift.values, *axis.axes());
}

Tensor repeated(const Tensor& x, const Operand& counts, Maybe<Index> axis) {
  if (counts.tensor() != nullptr) return repeat(x, *counts.tensor(), axis);
  if (const auto* count = std::get_if<Index>(&counts.scalar()->value()))
    return repeat(x, *count, axis);
  throw DTypeError("repeat: the count is not an integer");
}

Tensor padded(const Tensor& x, std::vector<Padding> widths, const Maybe<Operand>& value) {
  if (widths.size() == 1) widths.resize(static_cast<std::size_t>(x.ndim()), Padding(widths[0]));
  return pad(x, widths, value);
}

void bind_arrangements(Binder& bind) {
  bind.function("concatenate", concatenate, "Joins tensors along an axis that they have.",
                "tensors"_a, "axis"_a = 0);
  bind.alias("concat", "concatenate");
  bind.alias("cat", "concatenate");
  bind.function("stack", stack, "Joins tensors of one shape along a new axis.", "tensors"_a,
                "axis"_a = 0);
  bind.both("tile", tile, "Repeats the whole of `x`, `reps[i]` times along axis i.", "reps"_a);
  bind.both("repeat", repeated,
            "Repeats each position along `axis`, or each element of the flattened tensor.",
            "repeats"_a, "axis"_a = nb::none());
  bind.both("roll", rolled,
            "Moves elements `shift` places up. Those that leave at the end come back at the start.",
            "shift"_a, "axis"_a = nb::none());
  bind.function("pad", padded,
                "Surrounds `x` with a constant, by default zero.\n\n`pad_width` is a number, (low, "
                "high) or (low, high, interior), or a list with one of those tuples for each axis. "
                "A negative edge crops.",
                "x"_a, "pad_width"_a, nb::kw_only(), "constant_values"_a = nb::none());
}

void bind_diagonals(Binder& bind) {
  const auto offset = "offset"_a = 0;
  bind.both("diagonal", diagonal, "A view whose last axis runs along a diagonal of two axes.",
            offset, "axis1"_a = 0, "axis2"_a = 1);
  bind.both("diag_embed", diag_embed, "Square matrices with the last axis of `x` on a diagonal.",
            offset, "axis1"_a = -2, "axis2"_a = -1);
  bind.both("diag", diag, "The diagonal of a matrix, or a matrix with a vector on its diagonal.",
            "k"_a = 0);
  bind.both("tril", tril, "`x` with zeros above diagonal `k`.", "k"_a = 0);
  bind.both("triu", triu, "`x` with zeros below diagonal `k`.", "k"_a = 0);
  // nybble.trace is the recording scope.
  const char* doc = "The sum along a diagonal.";
  bind.function("matrix_trace", trace, doc, "x"_a, offset, "axis1"_a = 0, "axis2"_a = 1);
  bind.method("trace", trace, doc, offset, "axis1"_a = 0, "axis2"_a = 1);
}

}  // namespace

void bind_shapes(Binder& bind) {
  bind_views(bind);
  bind_arrangements(bind);
  bind_diagonals(bind);
}

}  // namespace nybble::python
