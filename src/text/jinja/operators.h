#pragma once

#include <string_view>

#include "text/jinja/value.h"

// Python's operators. Integers have 64 bits, and overflow is an error.

namespace nybble::text::jinja {

/// `symbol` is one of + - * / // % ** ~.
Value calculate(std::string_view symbol, const Value& a, const Value& b);
Value negate(const Value& number);

/// `symbol` is one of == != < <= > >=, "in" and "not in".
bool compare(std::string_view symbol, const Value& a, const Value& b);
bool less(const Value& a, const Value& b);

/// `object[key]`, which is also `object.key`; undefined if there is no such member.
Value member_of(const Value& object, const Value& key);

/// `object[start:stop:step]`; each of the three may be none.
Value slice(const Value& object, const Value& start, const Value& stop, const Value& step);

}  // namespace nybble::text::jinja
