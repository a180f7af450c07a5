// Memory shared with NumPy and DLPack. What to share and what to copy is decided in _arrays.py.

#include <algorithm>

#include <nanobind/ndarray.h>
#include <nanobind/stl/pair.h>

#include "binder.h"

namespace nybble::python {
namespace {

using Code = nb::dlpack::dtype_code;

constexpr Index kMostAxes = 64;  // NumPy's limit.

nb::dlpack::dtype dlpack_dtype(DType dtype) {
  const Code code = dtype == DType::kBool       ? Code::Bool
                    : dtype == DType::kUInt8    ? Code::UInt
                    : dtype == DType::kBFloat16 ? Code::Bfloat
                    : is_integer(dtype)         ? Code::Int
                    : is_floating(dtype)        ? Code::Float
                                                : Code::Complex;
  return {static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(8 * itemsize(dtype)), 1};
}

DType dtype_from(nb::dlpack::dtype foreign) {
  for (auto i = static_cast<int>(DType::kBool); i <= static_cast<int>(DType::kComplex128); ++i) {
    if (dlpack_dtype(static_cast<DType>(i)) == foreign) return static_cast<DType>(i);
  }
  throw DTypeError("from_dlpack: nybble has no dtype for DLPack's code " +
                   std::to_string(foreign.code) + " with " + std::to_string(foreign.bits) +
                   " bits; convert the array first");
}

// ml_dtypes' name for a float of one byte.
Maybe<std::string_view> byte_float_name(nb::dlpack::dtype foreign) {
  if (foreign.bits != 8 || foreign.lanes != 1) return std::nullopt;
  switch (static_cast<Code>(foreign.code)) {
    case Code::Float8_E4M3FN:
      return "float8_e4m3fn";
    case Code::Float8_E5M2:
      return "float8_e5m2";
    case Code::Float8_E8M0FNU:
      return "float8_e8m0fnu";
    default:
      return std::nullopt;
  }
}

// A Python object that owns `value`.
template <class T>
nb::capsule owner_of(T value) {
  return nb::capsule(new T(std::move(value)),
                     [](void* owned) noexcept { delete static_cast<T*>(owned); });
}

Tensor borrow_buffer(nb::handle array, const Py<DType>& name) {
  const DType dtype = Call("from_numpy")(name);
  const std::shared_ptr<Py_buffer> view(new Py_buffer{}, [](Py_buffer* last) {
    PyBuffer_Release(last);
    delete last;
  });
  // Without a format, for which NumPy would refuse bfloat16.
  if (PyObject_GetBuffer(array.ptr(), view.get(), PyBUF_STRIDES) != 0) throw nb::python_error();
  if (view->itemsize != itemsize(dtype)) throw DTypeError("from_numpy: the item sizes differ");
  Strides strides(view->strides, view->strides + view->ndim);
  for (Index& stride : strides) {
    if (stride % view->itemsize != 0) {
      throw ValueError(
          "from_numpy: a stride is not a whole number of elements; use tensor to copy");
    }
    stride /= view->itemsize;
  }
  return from_memory(view->buf, dtype, Shape(view->shape, view->shape + view->ndim),
                     {strides, [owner = share(owner_of(view))] {}, view->readonly != 0});
}

Device device_of(const nb::ndarray<nb::ro>& array) {
  if (array.device_type() == nb::device::cpu::value) return {};
  if (array.device_type() == nb::device::cuda::value)
    return "cuda:" + std::to_string(array.device_id());
  throw DeviceError(
      "from_dlpack: the array is in the memory of neither the CPU nor CUDA; move it first");
}

// Floats of one byte come as uint8, with their name.
std::pair<Tensor, Maybe<std::string_view>> borrow_dlpack(const nb::capsule& capsule) {
  nb::ndarray<nb::ro> array;
  nb::ndarray<> writable;
  const bool read_only = !nb::try_cast(capsule, writable, false);
  if (!read_only) {
    array = nb::ndarray<nb::ro>(writable);
  } else if (!nb::try_cast(capsule, array, false)) {
    throw ValueError("from_dlpack: the capsule is not DLPack's, or has been used");
  }
  const Maybe<std::string_view> narrow = byte_float_name(array.dtype());
  return {from_memory(const_cast<void*>(array.data()),
                      narrow ? DType::kUInt8 : dtype_from(array.dtype()),
                      Shape(array.shape_ptr(), array.shape_ptr() + array.ndim()),
                      {Strides(array.stride_ptr(), array.stride_ptr() + array.ndim()),
                       [owner = share(owner_of(array))] {}, read_only, /*file_backed=*/false,
                       device_of(array)}),
          narrow};
}

template <class... Kind>
nb::object lend_as(const Tensor& x, DType dtype, std::pair<int, int> device) {
  if (x.ndim() > kMostAxes) throw ShapeError("numpy: an array can have at most 64 axes");
  const std::vector<std::size_t> shape(x.shape().begin(), x.shape().end());
  const void* address = device.first == nb::device::cpu::value ? x.data() : x.device_address();
  return nb::cast(nb::ndarray<Kind...>(const_cast<void*>(address), shape.size(), shape.data(),
                                       owner_of(x.detach()), x.strides().data(),
                                       dlpack_dtype(dtype), device.first, device.second));
}

// `device` is DLPack's type and number for that of the tensor.
template <class Framework>
nb::object lend(const Py<TensorOnly>& tensor, const Py<DType>& name, bool writable,
                std::pair<int, int> device) {
  Call call("numpy");
  const TensorOnly x = call(tensor);
  const DType dtype = call(name);
  if (itemsize(dtype) != itemsize(x.dtype())) throw DTypeError("numpy: the item sizes differ");
  return writable && x.is_writable() ? lend_as<Framework>(x, dtype, device)
                                     : lend_as<Framework, nb::ro>(x, dtype, device);
}

// Methods that are functions of a Python module, which is imported when first needed: the command
// line starts faster without NumPy.
constexpr struct {
  const char* name;
  const char* module;
  const char* function;
  const char* signature;
  const char* doc = "";
} kMethods[] = {
    {"numpy", "_arrays", "to_numpy", "def numpy(self) -> nybble._typing.Array",
     "The values as a NumPy array, on the same memory unless the tensor is quantized, packed or on "
     "a GPU.\n\n"
     "The array is read-only if the tensor is, or if a derivative depends on its values."},
    {"tolist", "_arrays", "to_list", "def tolist(self) -> typing.Any",
     "The values as nested lists of Python numbers."},
    {"__array__", "_arrays", "to_array",
     "def __array__(self, dtype: typing.Any = None, copy: bool | None = None) -> "
     "nybble._typing.Array"},
    {"__array_function__", "_arrays", "call_on_arrays",
     "def __array_function__(self, func: typing.Any, types: typing.Any, args: typing.Any, kwargs: "
     "typing.Any) -> typing.Any"},
    {"__dlpack__", "_arrays", "to_dlpack",
     "def __dlpack__(self, *, stream: int | None = None, max_version: tuple[int, int] | None = "
     "None, dl_device: tuple[int, int] | None = None, copy: bool | None = None) -> typing.Any"},
    {"__dlpack_device__", "_arrays", "dlpack_device",
     "def __dlpack_device__(self) -> tuple[int, int]"},
    {"__copy__", "_pickling", "duplicate", "def __copy__(self) -> nybble._core.Tensor"},
    {"__deepcopy__", "_pickling", "duplicate",
     "def __deepcopy__(self, memo: object, /) -> nybble._core.Tensor"},
    {"__reduce__", "_pickling", "reduce", "def __reduce__(self) -> tuple[typing.Any, ...]"},
};

}  // namespace

void bind_exchange(Binder& bind) {
  bind.module.def("_borrow_buffer", borrow_buffer)
      .def("_borrow_dlpack", borrow_dlpack,
           nb::sig(
               "def _borrow_dlpack(capsule: object, /) -> tuple[nybble._core.Tensor, str | None]"))
      .def("_lend_to_numpy", lend<nb::numpy>)
      .def("_lend_to_dlpack", lend<nb::array_api>);

  for (const auto& method : kMethods) {
    const auto forward = [&method](nb::handle self, const nb::args& args,
                                   const nb::kwargs& kwargs) {
      Call(method.name).parse<TensorOnly>(self);
      return from_package(method.module, method.function)(self, *args, **kwargs);
    };
    bind.tensor.def(method.name, forward, nb::sig(method.signature), method.doc);
  }
  // Makes `array + tensor` a tensor, which keeps its gradient.
  bind.tensor.attr("__array_priority__") = 1000;
}

}  // namespace nybble::python
