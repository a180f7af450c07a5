#pragma once

#include <string_view>

#include "text/jinja/arguments.h"
#include "text/jinja/value.h"

namespace nybble::text::jinja {

/// A filter, test or method, applied to `self`.
using Builtin = Value (*)(const Value& self, const Arguments& arguments);

struct NamedBuiltin {
  std::string_view name;
  Builtin apply;
};

/// The entry of `table` called `name`, or nullptr.
inline Builtin find_builtin(std::span<const NamedBuiltin> table, std::string_view name) {
  const auto row = std::ranges::find(table, name, &NamedBuiltin::name);
  return row == table.end() ? nullptr : row->apply;
}

/// `self | name`. Fails if there is no such filter.
Builtin filter_named(std::string_view name);
/// `self is name`. Fails if there is no such test.
Builtin test_named(std::string_view name);
/// `self.name()`, or nullptr.
Builtin find_method(const Value& self, std::string_view name);

/// A dict's entries as (key, value) tuples.
Items pairs_of(const Value& dict);

/// The functions that every template can call.
Variables global_functions();

}  // namespace nybble::text::jinja
