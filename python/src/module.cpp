// The extension module nybble._core, and the translation of its errors.

#include <cstring>

#include "binder.h"
#include "error_type.h"

namespace nybble::python {
namespace {

void translate(const std::exception_ptr& thrown, void* errors_module) {
  try {
    std::rethrow_exception(thrown);
  } catch (const std::exception& error) {
    const char* name = cli::error_type(error);
    if (name == nullptr) throw;
    // A message may quote a file's name or bytes, which need not be UTF-8.
    const auto size = static_cast<Py_ssize_t>(std::strlen(error.what()));
    const auto text = nb::steal(PyUnicode_DecodeUTF8(error.what(), size, "backslashreplace"));
    const nb::object type = nb::getattr(static_cast<PyObject*>(errors_module), name);
    if (text) PyErr_SetObject(type.ptr(), text.ptr());
  }
}

}  // namespace
}  // namespace nybble::python

// NOLINTNEXTLINE(performance-unnecessary-value-param): the macro declares it.
NB_MODULE(_core, module) {
  using namespace nybble::python;

  // Python need not free what is alive at exit, so a warning would only alarm.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate,
                                    nb::module_::import_("nybble._errors").release().ptr());

  module.doc() = "The compiled part of nybble. Its public names are all in the package itself.";
  Binder bind{module, nb::class_<nybble::Tensor>(
                          module, "Tensor",
                          "An n-dimensional array, plain or quantized. Make one with `tensor`.",
                          nb::is_final(), nb::is_weak_referenceable())};
  for (const auto add :
       {bind_tensor,     bind_exchange,     bind_operators, bind_creation,        bind_elementwise,
        bind_reductions, bind_shapes,       bind_indexing,  bind_products,        bind_layers,
        bind_attention,  bind_quantization, bind_formats,   bind_delayed_scaling, bind_files,
        bind_autodiff,   bind_graphs,       bind_streams,   bind_runtime,         bind_text,
        bind_models,     bind_measures,     bind_nn,        bind_optim,           bind_distributed,
        bind_finetune}) {
    add(bind);
  }
}
