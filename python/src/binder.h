#pragma once

#include <array>
#include <memory>
#include <tuple>
#include <type_traits>

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "call.h"

namespace nybble::python {

using nb::literals::operator""_a;  // NOLINT(misc-unused-using-decls): every table uses it.

using Index = std::int64_t;
template <class T>
using Maybe = std::optional<T>;

/// A parameter whose default is None.
inline nb::arg_v unset(const char* name) { return nb::arg(name) = nb::none(); }

/// The one argument whose precision a `Call` should follow.
inline std::span<const nb::handle> alone(const nb::handle& argument) { return {&argument, 1}; }

/// `function` for Python: its arguments are converted, and it runs without the GIL.
/// Functions with one signature share one instantiation, which keeps the tables quick to compile.
template <class Result, class... Parameters>
auto adapt(const char* name, Result (*function)(Parameters...)) {
  return [name, function](const Py<std::decay_t<Parameters>>&... arguments) -> Result {
    const std::array<nb::handle, sizeof...(Parameters)> objects{arguments.object...};
    Call call(name, objects);
    const std::tuple<std::decay_t<Parameters>...> values{call(arguments)...};
    return call.run([&] { return std::apply(function, values); });
  };
}

/// Adds C++ functions, or lambdas without captures, to the package. `extra` are the docstring and
/// the parameters' names and defaults.
struct Binder {
  nb::module_ module;
  nb::class_<Tensor> tensor;

  /// nybble.name(...)
  template <class Function, class... Extra>
  void function(const char* name, Function f, const char* doc, const Extra&... extra) {
    module.def(name, adapt(name, +f), doc, extra...);
  }

  /// x.name(...)
  template <class Function, class... Extra>
  void method(const char* name, Function f, const char* doc, const Extra&... extra) {
    tensor.def(name, adapt(name, +f), doc, extra...);
  }

  /// nybble.name(x, ...) and x.name(...)
  template <class Function, class... Extra>
  void both(const char* name, Function f, const char* doc, const Extra&... extra) {
    function(name, +f, doc, "x"_a, extra...);
    method(name, +f, doc, extra...);
  }

  /// Functions that open a `Guard` on the calling thread, and close its newest.
  template <class Guard, class... Parameters, class... Extra>
  void scope(const char* enter, const char* leave, const Extra&... extra) {
    static thread_local std::vector<std::unique_ptr<Guard>> open;
    module.def(
        enter,
        [](const Parameters&... arguments) {
          open.push_back(std::make_unique<Guard>(arguments...));
        },
        extra...);
    module.def(leave, [] {
      if (open.empty()) throw ContextError("no such scope is open on this thread");
      open.pop_back();
    });
  }

  /// Another name for a function, and for its method if it has one.
  void alias(const char* name, const char* original) const {
    module.attr(name) = module.attr(original);
    if (nb::hasattr(tensor, original)) tensor.attr(name) = tensor.attr(original);
  }
};

void bind_tensor(Binder& bind);
void bind_exchange(Binder& bind);
void bind_operators(Binder& bind);
void bind_creation(Binder& bind);
void bind_elementwise(Binder& bind);
void bind_reductions(Binder& bind);
void bind_shapes(Binder& bind);
void bind_indexing(Binder& bind);
void bind_products(Binder& bind);
void bind_layers(Binder& bind);
void bind_attention(Binder& bind);
void bind_quantization(Binder& bind);
void bind_formats(Binder& bind);
void bind_delayed_scaling(Binder& bind);
void bind_files(Binder& bind);
void bind_autodiff(Binder& bind);
void bind_graphs(Binder& bind);
void bind_streams(Binder& bind);
void bind_runtime(Binder& bind);
void bind_text(Binder& bind);
void bind_models(Binder& bind);
void bind_measures(Binder& bind);
void bind_nn(Binder& bind);
void bind_optim(Binder& bind);
void bind_distributed(Binder& bind);
void bind_finetune(Binder& bind);

}  // namespace nybble::python
