// Python objects as C++ arguments.

#include <algorithm>
#include <limits>

#include "call.h"
#include "text.h"

namespace nybble::python {
namespace {

// Takes over the result of a C API function, or raises its error.
nb::object checked(PyObject* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

// Nothing if `object` is not an integer.
nb::object as_integer(nb::handle object) {
  PyObject* integer = PyNumber_Index(object.ptr());
  if (integer == nullptr && !PyErr_ExceptionMatches(PyExc_TypeError)) throw nb::python_error();
  PyErr_Clear();
  return nb::steal(integer);
}

std::optional<std::int64_t> as_int64(nb::handle integer) {
  int overflow = 0;
  const std::int64_t value = PyLong_AsLongLongAndOverflow(integer.ptr(), &overflow);
  return overflow == 0 ? std::optional(value) : std::nullopt;
}

bool is_number(nb::handle object) {
  return PyFloat_Check(object.ptr()) || PyLong_Check(object.ptr()) || PyComplex_Check(object.ptr());
}

bool is_set(nb::handle mapping, const char* key) {
  return PyMapping_HasKeyString(mapping.ptr(), key) != 0 && nb::bool_(nb::handle(mapping[key]));
}

bool is_inexact(DType dtype) { return is_floating(dtype) || is_complex(dtype); }
bool is_double(DType dtype) { return dtype == DType::kFloat64 || dtype == DType::kComplex128; }

// Whether `name` is what another library calls a dtype, and nybble a format or an element.
bool is_narrow_type(const std::string& name) {
  const auto begins = [&name](std::string_view start) { return name.starts_with(start); };
  return std::ranges::any_of(std::array{"float8", "float6_", "float4_", "fp8", "e4m3", "e5m2"},
                             begins) ||
         std::ranges::count(formats(), name, &Format::name) != 0;
}

}  // namespace

const Tensor* tensor_in(nb::handle object) {
  static const nb::handle type = nb::type<Tensor>().inc_ref();
  if (!object.type().is(type)) return nullptr;
  if (!nb::inst_ready(object))
    throw ValueError("this Tensor holds nothing; make one with nybble.tensor");
  return nb::inst_ptr<Tensor>(object);
}

bool is_list(nb::handle object) {
  if (!PySequence_Check(object.ptr()) || PyUnicode_Check(object.ptr())) return false;
  if (PyBytes_Check(object.ptr())) return false;
  if (PySequence_Size(object.ptr()) >= 0) return true;
  PyErr_Clear();
  return false;
}

// A copy, because converting an item may run code that changes a list.
nb::tuple Call::items(nb::handle object) const {
  if (!is_list(object)) reject(object, "a sequence");
  return nb::borrow<nb::tuple>(checked(PySequence_Tuple(object.ptr())));
}

// A copy, for the same reason.
nb::dict Call::entries(nb::handle object) const {
  if (!nb::hasattr(object, "keys")) reject(object, "a dict with str keys");
  nb::dict copy;
  copy.update(object);
  return copy;
}

bool Call::has_argument(bool (*matches)(DType)) const {
  return std::ranges::any_of(arguments_, [matches](nb::handle argument) {
    const Tensor* x = tensor_in(argument);
    return x != nullptr && matches(x->dtype());
  });
}

void Call::note_device(nb::handle object) {
  PyObject* list = object.ptr();
  if ((PyList_Check(list) || PyTuple_Check(list)) && PySequence_Fast_GET_SIZE(list) > 0)
    object = PySequence_Fast_GET_ITEM(list, 0);
  if (const Tensor* x = tensor_in(object); x != nullptr && !device_) device_ = x->device();
}

void Call::note_neighbour(nb::handle item) {
  note_device(item);
  const Tensor* x = tensor_in(item);
  if (x != nullptr && is_double(x->dtype())) has_double_neighbour_ = true;
}

Tensor Call::beside_arguments(nb::handle made) {
  for (const nb::handle argument : arguments_) note_device(argument);
  if (!device_ && !tensors_.empty()) device_ = tensors_[0].device();
  const Device device = device_.value_or(Device());
  const Tensor& x = *tensor_in(made);
  // NumPy makes float64 unasked.
  const bool narrows = x.dtype() == DType::kFloat64 && !device.holds(x.dtype());
  return note((narrows ? x.cast(DType::kFloat32) : x).to(device));
}

bool Call::convert(nb::handle object, As<bool>) const {
  if (!PyNumber_Check(object.ptr())) reject(object, "True or False");
  return static_cast<bool>(nb::bool_(object));
}

std::int64_t Call::convert(nb::handle object, As<std::int64_t>) const {
  const nb::object integer = as_integer(object);
  if (!integer) reject(object, "an integer");
  if (const std::optional<std::int64_t> value = as_int64(integer)) return *value;
  throw ValueError(message("got an integer that does not fit 64 bits"));
}

double Call::convert(nb::handle object, As<double>) const {
  // The number would leave its gradient behind.
  if (const Tensor* x = tensor_in(object); x != nullptr && x->requires_grad())
    throw ContextError(message("got a tracked tensor; expected a number, such as its item()"));
  const double value = PyFloat_AsDouble(object.ptr());
  if (value != -1 || !PyErr_Occurred()) return value;
  const bool overflows = PyErr_ExceptionMatches(PyExc_OverflowError) != 0;
  if (!overflows && !PyErr_ExceptionMatches(PyExc_TypeError)) throw nb::python_error();
  PyErr_Clear();
  if (overflows) throw ValueError(message("got an integer that does not fit float64"));
  reject(object, "a real number");
}

Seed Call::convert(nb::handle object, As<Seed>) const {
  const nb::object integer = as_integer(object);
  if (!integer) reject(object, "an integer as the seed");
  const std::uint64_t value = PyLong_AsUnsignedLongLong(integer.ptr());
  if (!PyErr_Occurred()) return {value};
  PyErr_Clear();
  throw ValueError(message("the seed is out of range; expected 0 to 2**64 - 1"));
}

Scalar Call::convert(nb::handle object, As<Scalar>) const {
  PyObject* number = object.ptr();
  if (PyFloat_Check(number)) return PyFloat_AS_DOUBLE(number);
  if (PyBool_Check(number)) return number == Py_True;
  if (PyLong_Check(number)) {
    if (const std::optional<std::int64_t> value = as_int64(object)) return *value;
    if (has_argument(is_inexact)) return convert(object, As<double>{});
    return convert(object, As<std::int64_t>{});
  }
  if (PyComplex_Check(number))
    return std::complex(PyComplex_RealAsDouble(number), PyComplex_ImagAsDouble(number));
  if (const Tensor* x = tensor_in(object); x != nullptr && x->requires_grad())
    return convert(object, As<double>{});
  const nb::object item = nb::hasattr(object, "item") ? object.attr("item")() : nb::none();
  if (!is_number(item)) reject(object, "a number");
  return convert(item, As<Scalar>{});
}

std::string Call::convert(nb::handle object, As<std::string>) const {
  if (!PyUnicode_Check(object.ptr())) reject(object, "a str");
  Py_ssize_t size = 0;
  if (const char* text = PyUnicode_AsUTF8AndSize(object.ptr(), &size)) return {text, text + size};
  PyErr_Clear();
  throw ValueError(message("the text has a lone surrogate; expected one that UTF-8 can hold"));
}

std::filesystem::path Call::convert(nb::handle object, As<std::filesystem::path>) const {
  PyObject* encoded = nullptr;
  if (PyUnicode_FSConverter(object.ptr(), static_cast<void*>(&encoded)))
    return nb::steal<nb::bytes>(encoded).c_str();
  const nb::python_error error;
  if (error.matches(PyExc_TypeError)) reject(object, "a path");
  throw ValueError(message("the path has a character that no file name can hold"));
}

Shape Call::convert(nb::handle object, As<Shape>) {
  Shape shape = is_list(object) ? Shape(parse<std::vector<std::int64_t>>(object))
                                : Shape{parse<std::int64_t>(object)};
  double count = 1;
  for (const std::int64_t size : shape) count *= static_cast<double>(size);
  elements_ += std::max(count, 0.0);  // It may be the size of the result.
  return shape;
}

AxisSet Call::convert(nb::handle object, As<AxisSet>) {
  return object.is_none() ? AxisSet() : AxisSet(parse<Shape>(object));
}

OneOrMany Call::convert(nb::handle object, As<OneOrMany>) {
  return {parse<Shape>(object), !is_list(object)};
}

Tensor Call::convert(nb::handle object, As<Tensor>) {
  if (const Tensor* x = tensor_in(object)) return note(*x);
  const bool is_wide = has_double_neighbour_ || has_argument(is_double);
  return beside_arguments(from_package("_arrays", "to_operand")(name_, object, is_wide));
}

TensorOnly Call::convert(nb::handle object, As<TensorOnly>) {
  const Tensor* x = tensor_in(object);
  if (x == nullptr) reject(object, "a Tensor");
  return TensorOnly(note(*x));
}

Operand Call::convert(nb::handle object, As<Operand>) {
  if (const Tensor* x = tensor_in(object)) return note(*x);
  // NumPy's scalars count as numbers, as they do for PyTorch.
  if (is_number(object) || nb::isinstance(object, nb::module_::import_("numpy").attr("generic")))
    return parse<Scalar>(object);
  return parse<Tensor>(object);
}

std::string Call::type_name(nb::handle object, std::string_view expected) const {
  const nb::object text = PyUnicode_Check(object.ptr())
                              ? nb::borrow(object)
                              : from_package("_dtypes", "name_of")(object);
  if (text.is_none()) reject(object, expected);
  return convert(text, As<std::string>{});
}

DType Call::convert(nb::handle object, As<DType>) const {
  const std::string name = type_name(object, "a dtype, or its name");
  try {
    return parse_dtype(name);
  } catch (const DTypeError&) {
    if (!is_narrow_type(cli::lowered(name))) throw;
    throw DTypeError(message("'" + name +
                             "' is not a dtype in nybble; use quantize for a tensor in such a "
                             "format, or encode_elements for codes without a scale"));
  }
}

Device Call::convert(nb::handle object, As<Device>) const {
  return convert(object, As<std::string>{});
}

Format Call::convert(nb::handle object, As<Format>) const {
  return convert(object, As<std::string>{});
}

Bytes Call::convert(nb::handle object, As<Bytes>) {
  return Bytes(parse<Tensor>(from_package("_parts", "to_bytes")(name_, object)));
}

Element Call::convert(nb::handle object, As<Element>) const {
  return parse_element(type_name(object, "an element's name, such as 'e4m3'"));
}

ScaleRule Call::convert(nb::handle object, As<ScaleRule>) const {
  return parse_scale_rule(convert(object, As<std::string>{}));
}

BlockShape Call::convert(nb::handle object, As<BlockShape>) {
  if (!is_list(object)) return parse<std::int64_t>(object);
  const auto sizes = parse<std::vector<std::int64_t>>(object);
  if (sizes.size() != 2) {
    throw FormatError(message("got a block of " + std::to_string(sizes.size()) +
                              " sizes; expected an integer or (rows, columns)"));
  }
  return {sizes[0], sizes[1]};
}

FileType Call::convert(nb::handle object, As<FileType>) const {
  return parse_file_type(convert(object, As<std::string>{}));
}

int Call::choice(nb::handle object, std::initializer_list<std::string_view> names) const {
  const std::string text = convert(object, As<std::string>{});
  std::string expected;
  int index = 0;
  for (const std::string_view name : names) {
    if (cli::lowered(text) == name) return index;
    if (index++ > 0) expected += index == std::ssize(names) ? " or " : ", ";
    expected.append("'").append(name).append("'");
  }
  throw ValueError(message("got '" + text + "'; expected " + expected));
}

Activations Call::convert(nb::handle object, As<Activations>) const {
  return choice(object, {"float", "int8"}) == 0 ? Activations::kFloat : Activations::kInt8;
}

AmaxAlgorithm Call::convert(nb::handle object, As<AmaxAlgorithm>) const {
  return choice(object, {"max", "most_recent"}) == 0 ? AmaxAlgorithm::kMax
                                                     : AmaxAlgorithm::kMostRecent;
}

Precision Call::convert(nb::handle object, As<Precision>) const {
  return choice(object, {"float", "int8"}) == 0 ? Precision::kFloat : Precision::kInt8;
}

RopePairing Call::convert(nb::handle object, As<RopePairing>) const {
  return choice(object, {"adjacent", "halves"}) == 0 ? RopePairing::kAdjacent
                                                     : RopePairing::kHalves;
}

Reduction Call::convert(nb::handle object, As<Reduction>) const {
  return static_cast<Reduction>(choice(object, {"mean", "sum", "none"}));
}

distributed::Reduce Call::convert(nb::handle object, As<distributed::Reduce>) const {
  return static_cast<distributed::Reduce>(choice(object, {"sum", "mean", "max", "min"}));
}

GeluForm Call::convert(nb::handle object, As<GeluForm>) const {
  return choice(object, {"none", "tanh"}) == 0 ? GeluForm::kExact : GeluForm::kTanh;
}

WindowAxes Call::convert(nb::handle object, As<WindowAxes>) {
  if (!nb::isinstance(object, from_package("_records", "WindowAxes"))) reject(object, "WindowAxes");
  const auto axes = [&](const char* field) { return parse<Shape>(nb::getattr(object, field)); };
  return {.window = axes("window"),
          .collapsed = axes("collapsed"),
          .indexed = axes("indexed"),
          .index_vector = parse<std::int64_t>(nb::getattr(object, "index_vector")),
          .operand_batch = axes("operand_batch"),
          .index_batch = axes("index_batch")};
}

std::vector<Padding> Call::convert(nb::handle object, As<std::vector<Padding>>) {
  const bool is_nested = is_list(object) && (nb::len(object) == 0 || is_list(items(object)[0]));
  std::vector<Padding> paddings;
  for (const Shape& width :
       is_nested ? parse<std::vector<Shape>>(object) : std::vector{parse<Shape>(object)}) {
    if (width.empty() || width.size() > 3) {
      throw ShapeError(message("got a width of " + std::to_string(width.size()) +
                               " numbers; expected (low, high) or (low, high, interior)"));
    }
    paddings.push_back(
        {width[0], width[width.size() > 1 ? 1 : 0], width.size() > 2 ? width[2] : 0});
  }
  return paddings;
}

Subscript Call::subscript(nb::handle object) {
  if (object.is_none()) return kNewAxis;
  if (object.is(Py_Ellipsis)) return kEllipsis;
  if (const Tensor* x = tensor_in(object)) return note(*x);
  // Huge integers are clamped: they are past the end of any axis either way.
  const auto position = [this](nb::handle number) -> std::optional<std::int64_t> {
    if (number.is_none()) return std::nullopt;
    const nb::object integer = as_integer(number);
    if (!integer) reject(number, "an integer or None in a slice");
    return std::max<std::int64_t>(PyNumber_AsSsize_t(integer.ptr(), nullptr), -PY_SSIZE_T_MAX);
  };
  if (PySlice_Check(object.ptr())) {
    const auto* slice = reinterpret_cast<const PySliceObject*>(object.ptr());
    return Slice{position(slice->start), position(slice->stop), position(slice->step).value_or(1)};
  }
  const bool is_position = PyIndex_Check(object.ptr()) != 0 && !PyBool_Check(object.ptr()) &&
                           PySequence_Check(object.ptr()) == 0;
  if (is_position) return *position(object);
  return beside_arguments(from_package("_arrays", "to_index")(object));
}

std::vector<Subscript> Call::convert(nb::handle object, As<std::vector<Subscript>>) {
  if (!PyTuple_Check(object.ptr())) return {subscript(object)};
  std::vector<Subscript> subscripts;
  for (const nb::handle item : nb::borrow<nb::tuple>(object)) subscripts.push_back(subscript(item));
  return subscripts;
}

Token Call::convert(nb::handle object, As<Token>) const {
  const std::int64_t id = convert(object, As<std::int64_t>{});
  if (id < 0 || id > std::numeric_limits<Token>::max())
    throw IndexError(message("id " + std::to_string(id) + " is outside the vocabulary"));
  return static_cast<Token>(id);
}

Message Call::convert(nb::handle object, As<Message>) const {
  for (const char* key : {"role", "content"}) {
    if (PyMapping_HasKeyString(object.ptr(), key) == 0)
      reject(object, "a message with the keys 'role' and 'content'");
  }
  if (is_set(object, "tool_calls"))
    throw ValueError(message("a message has tool_calls; write them into its content"));
  const auto field = [&](const char* key) {
    return convert(nb::object(object[key]), As<std::string>{});
  };
  return {field("role"), field("content")};
}

TemplateValue Call::convert(nb::handle object, As<TemplateValue>) const {
  if (nb::isinstance<nb::bool_>(object)) return convert(object, As<bool>{});
  if (nb::isinstance<nb::int_>(object)) return convert(object, As<std::int64_t>{});
  if (!nb::isinstance<nb::str>(object)) reject(object, "a bool, int or str as a variable");
  return convert(object, As<std::string>{});
}

}  // namespace nybble::python
