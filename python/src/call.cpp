// When a call gives up the GIL, and what other threads may do meanwhile.

#include "call.h"

#include <algorithm>
#include <chrono>

namespace nybble::python {

std::vector<const Call::Running*>& Call::Running::all() {
  static auto* const running = new std::vector<const Running*>;  // Guarded by the GIL.
  return *running;
}

Call::Running::Running(const Call& call) : call_(&call) {
  all().push_back(this);
  released_.emplace();
}

Call::Running::~Running() {
  released_.reset();
  std::erase(all(), this);
}

bool Call::Running::reads_elsewhere(const Tensor& x) const {
  const auto is_x = [&x](const Tensor& other) { return &other.impl() == &x.impl(); };
  return thread_ != std::this_thread::get_id() && std::ranges::any_of(call_->tensors_, is_x);
}

void Call::wait_for_readers(const Tensor& x) {
  const auto reads_x = [&x](const Running* work) { return work->reads_elsewhere(x); };
  while (std::ranges::any_of(Running::all(), reads_x)) {
    check_signals();
    const ReleaseGil released;
    std::this_thread::sleep_for(std::chrono::microseconds(50));
  }
}

bool Call::reads_tracked() const { return std::ranges::any_of(tensors_, &Tensor::requires_grad); }

const Tensor& Call::note(Tensor x) {
  elements_ += static_cast<double>(x.size());
  if (tensors_.empty()) tensors_.reserve(4);
  return tensors_.emplace_back(std::move(x));
}

std::string Call::message(std::string_view text) const {
  return std::string(name_).append(": ").append(text);
}

void Call::reject(nb::handle object, std::string_view expected) const {
  const std::string found = object.is_none() ? "None" : Py_TYPE(object.ptr())->tp_name;
  throw DTypeError(message("got " + found + "; expected " + std::string(expected)));
}

nb::object lenient_text(std::string_view text) {
  PyObject* decoded = PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "backslashreplace");
  if (decoded == nullptr) throw nb::python_error();
  return nb::steal(decoded);
}

nb::tuple to_tuple(const Shape& sizes) {
  nb::list list;
  for (const std::int64_t size : sizes) list.append(size);
  return nb::tuple(list);
}

nb::object from_package(const char* module, const char* name) {
  return nb::module_::import_((std::string("nybble.") + module).c_str()).attr(name);
}

}  // namespace nybble::python
