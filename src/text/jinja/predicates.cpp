// Jinja's tests, as in `x is defined`.

#include "text/jinja/builtins.h"
#include "text/jinja/operators.h"

namespace nybble::text::jinja {
namespace {

template <Type... kTypes>
Value has_type(const Value& self, const Arguments& arguments) {
  arguments.expect_none();
  return (self.is(kTypes) || ...);
}

Value is_defined(const Value& self, const Arguments& arguments) {
  arguments.expect_none();
  return !self.is(Type::kUndefined);
}

template <bool kValue>
Value is_bool(const Value& self, const Arguments& arguments) {
  arguments.expect_none();
  return self.is(Type::kBool) && self.truthy() == kValue;
}

template <int kRemainder>
Value has_parity(const Value& self, const Arguments& arguments) {
  arguments.expect_none();
  return calculate("%", self, 2) == kRemainder;
}

Value is_divisible(const Value& self, const Arguments& arguments) {
  const auto [divisor] = arguments.bind({{"num"}});
  return calculate("%", self, divisor) == 0;
}

Value is_same(const Value& self, const Arguments& arguments) {
  const auto [other] = arguments.bind({{"other"}});
  if (!other.is(Type::kBool) && !other.is(Type::kNone)) {
    fail("unsupported: 'sameas' with ", other.describe());
  }
  return self.type() == other.type() && self == other;
}

template <char... kSymbol>
Value compares(const Value& self, const Arguments& arguments) {
  const auto [other] = arguments.bind({{"other"}});
  return compare(std::string{kSymbol...}, self, other);
}

using enum Type;

constexpr NamedBuiltin kTests[] = {
    {"defined", is_defined},
    {"undefined", has_type<kUndefined>},
    {"none", has_type<kNone>},
    {"boolean", has_type<kBool>},
    {"integer", has_type<kInteger>},
    {"float", has_type<kFloat>},
    {"number", has_type<kBool, kInteger, kFloat>},
    {"string", has_type<kString>},
    {"mapping", has_type<kDict>},
    // Jinja's undefined value has a length, an iterator and a call operator, so it passes these.
    {"sequence", has_type<kUndefined, kString, kList, kTuple, kRange, kDict>},
    {"iterable",
     has_type<kUndefined, kString, kList, kTuple, kRange, kDict, kView, kGenerator, kLoop>},
    {"callable", has_type<kUndefined, kLoop, kFunction>},
    {"true", is_bool<true>},
    {"false", is_bool<false>},
    {"even", has_parity<0>},
    {"odd", has_parity<1>},
    {"divisibleby", is_divisible},
    {"sameas", is_same},
    {"in", compares<'i', 'n'>},
    {"==", compares<'=', '='>},
    {"eq", compares<'=', '='>},
    {"equalto", compares<'=', '='>},
    {"!=", compares<'!', '='>},
    {"ne", compares<'!', '='>},
    {"<", compares<'<'>},
    {"lt", compares<'<'>},
    {"lessthan", compares<'<'>},
    {"<=", compares<'<', '='>},
    {"le", compares<'<', '='>},
    {">", compares<'>'>},
    {"gt", compares<'>'>},
    {"greaterthan", compares<'>'>},
    {">=", compares<'>', '='>},
    {"ge", compares<'>', '='>},
};

}  // namespace

Builtin test_named(std::string_view name) {
  const Builtin test = find_builtin(kTests, name);
  if (test == nullptr) fail("unsupported test '", name, "'");
  return test;
}

}  // namespace nybble::text::jinja
