#pragma once

#include <functional>

#include "call.h"

// Python functions as the library's callbacks.
namespace nybble::python {

NYBBLE_TYPE_NAME(ProgressCallback, "collections.abc.Callable[[nybble._records.Progress], object]");

inline nb::object to_python(std::string_view text) { return lenient_text(text); }

inline nb::object to_python(const Progress& progress) {
  return from_package("_records", "Progress")(
      lenient_text(progress.task), progress.done, progress.total,
      progress.unit == Progress::Unit::kBytes ? "bytes" : "items");
}

/// Makes a Python warning of a notice that is one.
inline void warn_of(std::string_view notice) {
  constexpr std::string_view kWarning = "Warning: ";
  if (!notice.starts_with(kWarning)) return;
  const HoldGil gil;
  nb::module_::import_("warnings").attr("warn")(lenient_text(notice.substr(kWarning.size())));
}

inline nb::list to_python(const std::vector<std::string>& notices) {
  nb::list result;
  for (const std::string& notice : notices) result.append(lenient_text(notice));
  return result;
}

/// There is a callback even for None, since this is where Ctrl-C is noticed. Only False cancels, so
/// that `print` and `list.append` can serve.
template <class Event>
std::function<bool(Event)> listener(const Call& call, const Py<std::function<bool(Event)>>& given) {
  const nb::handle function = given.object;
  if (!function.is_none() && !PyCallable_Check(function.ptr()))
    call.reject(function, "a function or None");
  return [function](Event event) {
    const HoldGil gil;
    check_signals();
    return function.is_none() || !function(to_python(event)).is(Py_False);
  };
}

}  // namespace nybble::python
