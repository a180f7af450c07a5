#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <nanobind/nanobind.h>

#include "nybble/nybble.h"
#include "nybble/tokenizer.h"

// How C++ types appear in Python's signatures.
namespace nybble::python {

namespace nb = nanobind;

/// A Python object that stands for a `T`. As a parameter it takes anything, so that `Call` can say
/// what is wrong with it; nanobind would only list the signature.
template <class T>
struct Py {
  nb::object object;
};

/// A tensor that is more than a value to its function, so that an array or a list will not do.
struct TensorOnly : Tensor {
  explicit TensorOnly(Tensor tensor) : Tensor(std::move(tensor)) {}
};

inline std::vector<Tensor> as_tensors(const std::vector<TensorOnly>& tensors) {
  return {tensors.begin(), tensors.end()};
}

/// One integer, or several. Unlike a Shape, it remembers which.
struct OneOrMany {
  Shape values;
  bool is_one;
};

/// Codes or scale bytes. Python's bytes and integers, and arrays of narrow floats, give uint8.
struct Bytes : Tensor {
  explicit Bytes(Tensor tensor) : Tensor(std::move(tensor)) {}
};

/// For a chat template.
using Variables = std::map<std::string, TemplateValue, std::less<>>;

struct Seed {
  std::uint64_t value;
};

template <class T>
inline constexpr auto kTypeName = nullptr;

// nanobind adds "| None" where that is the default.
template <class T>
inline constexpr auto kTypeName<std::optional<T>> = kTypeName<T>;
template <class T>
inline constexpr auto kTypeName<std::vector<T>> =
    nb::detail::const_name("collections.abc.Sequence[") + kTypeName<T> +
    nb::detail::const_name("]");
template <class T>
inline constexpr auto kTypeName<std::map<std::string, T, std::less<>>> =
    nb::detail::const_name("collections.abc.Mapping[str, ") + kTypeName<T> +
    nb::detail::const_name("]");

#define NYBBLE_TYPE_NAME(Type, text) \
  template <>                        \
  inline constexpr auto kTypeName<Type> = nb::detail::const_name(text)

NYBBLE_TYPE_NAME(bool, "bool");
NYBBLE_TYPE_NAME(std::int64_t, "int");
NYBBLE_TYPE_NAME(double, "float");
NYBBLE_TYPE_NAME(Seed, "int");
NYBBLE_TYPE_NAME(Scalar, "complex");
NYBBLE_TYPE_NAME(std::string, "str");
NYBBLE_TYPE_NAME(std::filesystem::path, "nybble._typing.PathLike");
NYBBLE_TYPE_NAME(Shape, "nybble._typing.Ints");
NYBBLE_TYPE_NAME(AxisSet, "nybble._typing.Ints");
NYBBLE_TYPE_NAME(OneOrMany, "nybble._typing.Ints");
NYBBLE_TYPE_NAME(Tensor, "nybble._typing.TensorLike");
NYBBLE_TYPE_NAME(Operand, "nybble._typing.TensorLike");
NYBBLE_TYPE_NAME(TensorOnly, "nybble._core.Tensor");
NYBBLE_TYPE_NAME(DType, "nybble._typing.DTypeLike");
NYBBLE_TYPE_NAME(Device, "str");
NYBBLE_TYPE_NAME(Format, "str");
NYBBLE_TYPE_NAME(Bytes, "nybble._typing.BytesLike");
NYBBLE_TYPE_NAME(Element, "nybble._typing.DTypeLike");
NYBBLE_TYPE_NAME(ScaleRule, "str");
NYBBLE_TYPE_NAME(BlockShape, "nybble._typing.Ints");
NYBBLE_TYPE_NAME(AmaxAlgorithm, "str");
NYBBLE_TYPE_NAME(FileType, "str");
NYBBLE_TYPE_NAME(Activations, "typing.Literal['float', 'int8']");
NYBBLE_TYPE_NAME(Precision, "typing.Literal['float', 'int8']");
NYBBLE_TYPE_NAME(RopePairing, "typing.Literal['adjacent', 'halves']");
NYBBLE_TYPE_NAME(Reduction, "typing.Literal['mean', 'sum', 'none']");
NYBBLE_TYPE_NAME(distributed::Reduce, "typing.Literal['sum', 'mean', 'max', 'min']");
NYBBLE_TYPE_NAME(GeluForm, "typing.Literal['none', 'tanh']");
NYBBLE_TYPE_NAME(WindowAxes, "nybble._records.WindowAxes");
NYBBLE_TYPE_NAME(std::vector<Padding>, "nybble._typing.PadWidth");
NYBBLE_TYPE_NAME(std::vector<Subscript>, "nybble._typing.Subscripts");
NYBBLE_TYPE_NAME(Token, "int");
NYBBLE_TYPE_NAME(std::vector<Token>, "nybble._typing.Ids");
NYBBLE_TYPE_NAME(Message, "collections.abc.Mapping[str, str]");
NYBBLE_TYPE_NAME(TemplateValue, "bool | int | str");

}  // namespace nybble::python

template <class T>
struct nanobind::detail::type_caster<nybble::python::Py<T>> {
  NB_TYPE_CASTER(nybble::python::Py<T>, nybble::python::kTypeName<T>)

  bool from_python(handle source, std::uint8_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    value.object = borrow(source);
    return true;
  }
  static handle from_cpp(const Value& result, rv_policy /*policy*/,
                         cleanup_list* /*cleanup*/) noexcept {
    return result.object.inc_ref();
  }
};
