// A tensor's properties, and its conversions to other dtypes and to Python's own types.

#include <sstream>

#include "binder.h"

namespace nybble::python {

struct Sizes;
struct DTypeObject;
struct Rows;
NYBBLE_TYPE_NAME(Sizes, "tuple[int, ...]");
NYBBLE_TYPE_NAME(DTypeObject, "nybble._dtypes.DType");
NYBBLE_TYPE_NAME(Rows, "collections.abc.Iterator[nybble._core.Tensor]");

namespace {

using Self = Py<TensorOnly>;

const Tensor& own(const Self& self) {
  const Tensor* x = tensor_in(self.object);
  if (x == nullptr) Call("Tensor").reject(self.object, "a Tensor");
  return *x;
}

template <class Result>
void property(Binder& bind, const char* name, Result (*get)(const Tensor&), const char* doc) {
  bind.tensor.def_prop_ro(name, [get](const Self& self) { return get(own(self)); }, doc);
}

Py<DTypeObject> as_object(DType dtype) {
  static const nb::handle all = nb::tuple(from_package("_dtypes", "DType")).release();
  return {all[static_cast<int>(dtype)]};
}

nb::object item(const Self& self) {
  const Tensor& x = own(self);
  if (x.dtype() == DType::kBool) return nb::bool_(x.item<bool>());
  if (is_integer(x.dtype())) return nb::int_(x.item<Index>());
  if (is_floating(x.dtype())) return nb::float_(x.item<double>());
  const auto value = x.item<std::complex<double>>();
  return nb::handle(reinterpret_cast<PyObject*>(&PyComplex_Type))(value.real(), value.imag());
}

Index length(const Self& self) {
  if (own(self).ndim() == 0) throw DTypeError("len: the tensor has no axis; use item()");
  return own(self).shape(0);
}

// As in PyTorch, the first argument of `to` may be either.
bool names_dtype(Call& call, nb::handle object) {
  if (!nb::isinstance<nb::str>(object)) return !object.is_none();
  try {
    static_cast<void>(parse_dtype(call.parse<std::string>(object)));
    return true;
  } catch (const DTypeError&) {
    return false;
  }
}

Tensor move_and_cast(const Self& self, const Py<Maybe<DType>>& first,
                     const Py<Maybe<DType>>& second) {
  Call call("to");
  const TensorOnly x = call(self);
  if (second.object.is_none() && names_dtype(call, first.object)) {
    const auto only = call.parse<DType>(first.object);
    return call.run([&] { return x.cast(only); });
  }
  const Device device = call.parse<Maybe<Device>>(first.object).value_or(x.device());
  const Maybe<DType> dtype = call(second);
  return call.run([&] {
    if (!dtype) return x.to(device);
    return device.holds(x.dtype()) ? x.to(device).cast(*dtype) : x.cast(*dtype).to(device);
  });
}

void bind_properties(Binder& bind) {
  property(
      bind, "shape", +[](const Tensor& x) { return Py<Sizes>{to_tuple(x.shape())}; },
      "The size of each axis.");
  property(
      bind, "strides", +[](const Tensor& x) { return Py<Sizes>{to_tuple(x.strides())}; },
      "The step along each axis, in elements and not in bytes.");
  property(bind, "ndim", +[](const Tensor& x) { return x.ndim(); }, "The number of axes.");
  property(bind, "size", +[](const Tensor& x) { return x.size(); }, "The number of elements.");
  property(
      bind, "dtype", +[](const Tensor& x) { return as_object(x.dtype()); },
      "The type of the values. For a quantized tensor, the one that it dequantizes to.");
  property(
      bind, "itemsize", +[](const Tensor& x) { return itemsize(x.dtype()); },
      "Bytes in one element of the dtype.");
  property(
      bind, "nbytes", +[](const Tensor& x) { return x.nbytes(); },
      "Bytes as stored: for a quantized tensor, all of its parts.");
  property(
      bind, "device", +[](const Tensor& x) { return x.device().name(); },
      "The name of the device that holds the tensor.");
  property(
      bind, "format",
      +[](const Tensor& x) {
        return x.format() ? Maybe<std::string_view>(x.format()->name()) : std::nullopt;
      },
      "The name of a quantized tensor's format, or None.");
  property(
      bind, "is_contiguous", +[](const Tensor& x) { return x.is_contiguous(); },
      "Whether the elements lie in row-major order without gaps.");
  property(
      bind, "is_packed", +[](const Tensor& x) { return x.is_packed(); },
      "Whether `pack` has laid the tensor out for fast products.");
  property(
      bind, "is_writable", +[](const Tensor& x) { return x.is_writable(); },
      "Whether in-place operations may write to the tensor.");
}

void bind_conversions(Binder& bind) {
  const auto cast = +[](const Tensor& x, DType dtype) { return x.cast(dtype); };
  bind.both("cast", cast,
            "Converts to `dtype`, rounding, truncating or dropping the imaginary part. Gives the "
            "same storage if it has that dtype already.",
            "dtype"_a);
  bind.both(
      "astype",
      [](const Tensor& x, DType dtype) { return dtype == x.dtype() ? x.copy() : x.cast(dtype); },
      "As `cast`, but always in new storage.", "dtype"_a);
  bind.both(
      "convert", [](const Tensor& x, DType dtype) { return x.convert(dtype); },
      "Converts to `dtype` only where NumPy's safe casting would.", "dtype"_a);
  bind.both(
      "copy", [](const Tensor& x) { return x.copy(); },
      "The same values and format, row-major, in new storage. Gradients pass through.");
  bind.alias("clone", "copy");
  bind.tensor.def("to", move_and_cast,
                  "The tensor on `device`, cast to `dtype`. A dtype alone may come first.",
                  unset("device"), unset("dtype"));
  bind.method("numel", [](const Tensor& x) { return x.size(); }, "The number of elements.");
  bind.module.def(
      "promote_types",
      [](const Py<DType>& a, const Py<DType>& b) {
        Call call("promote_types");
        return as_object(promote_types(call(a), call(b)));
      },
      "The dtype of arithmetic between tensors of two dtypes, by PyTorch's rules.", "a"_a, "b"_a);
  bind.module.def(
      "result_type",
      [](const Py<Operand>& a, const Py<Operand>& b) {
        Call call("result_type");
        return as_object(result_type(call(a), call(b)));
      },
      "The dtype of arithmetic on two tensors or numbers, by PyTorch's rules.", "a"_a, "b"_a);
}

void bind_protocols(Binder& bind) {
  bind.method(
      "__repr__",
      [](const Tensor& x) {
        std::ostringstream text;
        text << x;
        return text.str();
      },
      "");
  bind.tensor
      .def("item", item, nb::sig("def item(self) -> typing.Any"),
           "The only value, as a Python number.")
      .def("__bool__", [](const Self& self) { return own(self).item<bool>(); })
      .def("__int__", [](const Self& self) { return nb::int_(item(self)); })
      .def("__float__", [](const Self& self) { return nb::float_(item(self)); })
      .def(
          "__complex__", [](const Self& self) { return nb::builtins()["complex"](item(self)); },
          nb::sig("def __complex__(self) -> complex"))
      .def("__index__",
           [](const Self& self) {
             if (own(self).ndim() != 0 || !is_integer(own(self).dtype()))
               throw DTypeError("index: only an integer tensor without axes stands for an int");
             return own(self).item<Index>();
           })
      .def("__format__",
           [](const Self& self, const nb::str& spec) {
             const bool is_number = own(self).ndim() == 0 || nb::len(spec) > 0;
             return nb::str(
                 nb::builtins()["format"](is_number ? item(self) : nb::repr(self.object), spec));
           })
      .def("__len__", length)
      .def("__iter__",
           [](const Self& self) {
             const nb::dict builtins = nb::builtins();
             return Py<Rows>{
                 builtins["map"](self.object.attr("__getitem__"), builtins["range"](length(self)))};
           })
      .def("__hash__",
           [](const Self& self) { return PyBaseObject_Type.tp_hash(self.object.ptr()); });
}

}  // namespace

void bind_tensor(Binder& bind) {
  bind_properties(bind);
  bind_conversions(bind);
  bind_protocols(bind);
}

}  // namespace nybble::python
