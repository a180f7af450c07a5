#pragma once

#include "call.h"
#include "nybble/tokenizer.h"

namespace nybble::python {

inline TemplateValue template_value(Call& call, nb::handle value) {
  if (nb::isinstance<nb::bool_>(value)) return call.parse<bool>(value);
  if (nb::isinstance<nb::int_>(value)) return call.parse<std::int64_t>(value);
  if (!nb::isinstance<nb::str>(value)) call.reject(value, "a bool, int or str as a variable");
  return call.parse<std::string>(value);
}

}  // namespace nybble::python
