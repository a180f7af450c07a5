#include "text/jinja/operators.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <optional>

#include "text/jinja/printing.h"
#include "text/jinja/strings.h"
#include "text/unicode.h"

namespace nybble::text::jinja {
namespace {

std::int64_t calculate_integers(std::string_view symbol, std::int64_t a, std::int64_t b) {
  std::int64_t result = 1;
  bool overflows = false;
  if (symbol == "+") {
    overflows = __builtin_add_overflow(a, b, &result);
  } else if (symbol == "-") {
    overflows = __builtin_sub_overflow(a, b, &result);
  } else if (symbol == "*") {
    overflows = __builtin_mul_overflow(a, b, &result);
  } else if (symbol == "**") {
    // Past 64 factors, only 0, 1 and -1 have not overflowed, and they repeat with period 2.
    for (std::int64_t i = std::min<std::int64_t>(b, 64 + b % 2); i > 0; --i) {
      result = calculate_integers("*", result, a);
    }
  } else if (b == -1) {  // The one divisor that can overflow.
    result = symbol == "%" ? 0 : calculate_integers("-", 0, a);
  } else {
    // Python rounds a quotient down, where C++ rounds it toward zero.
    const std::int64_t borrow = a % b != 0 && (a < 0) != (b < 0) ? 1 : 0;
    result = symbol == "%" ? a % b + borrow * b : a / b - borrow;
  }
  if (overflows) fail(a, " ", symbol, " ", b, " does not fit in 64 bits");
  return result;
}

double calculate_floats(std::string_view symbol, double a, double b) {
  if (symbol == "+") return a + b;
  if (symbol == "-") return a - b;
  if (symbol == "*") return a * b;
  if (symbol == "/") return a / b;
  if (symbol == "**") {
    const double power = std::pow(a, b);
    if (!std::isfinite(power)) fail(a, " ** ", b, " is not a finite real number");
    return power;
  }
  double remainder = std::fmod(a, b);
  if (remainder != 0 && (remainder < 0) != (b < 0)) remainder += b;
  return symbol == "%" ? std::copysign(remainder, b)
                       : std::copysign(std::round((a - remainder) / b), a / b);
}

Value calculate_numbers(std::string_view symbol, const Value& a, const Value& b) {
  if ((symbol.starts_with('/') || symbol == "%") && b.as_number() == 0) fail("division by zero");
  const bool gives_fraction = symbol == "/" || (symbol == "**" && b.as_number() < 0);
  if (a.is_integer() && b.is_integer() && !gives_fraction) {
    return calculate_integers(symbol, a.as_integer(), b.as_integer());
  }
  return calculate_floats(symbol, a.as_number(), b.as_number());
}

// A string that is added to a `safe` one is escaped, even though nothing else in a template is.
Value add_strings(const Value& a, const Value& b) {
  check_size(a.as_string().size() + b.as_string().size());
  if (!a.is_markup() && !b.is_markup()) return a.as_string() + b.as_string();
  const auto escaped = [](const Value& text) {
    return text.is_markup() ? text.as_string() : escape_html(text.as_string());
  };
  return Value::markup(escaped(a) + escaped(b));
}

void append(Items& items, const Value& list) {
  check_size((items.size() + list.as_items().size()) * sizeof(Value));
  items.insert(items.end(), list.as_items().begin(), list.as_items().end());
}

bool is_sequence(const Value& value) { return value.is(Type::kString) || value.is_list_or_tuple(); }
bool is_indexable(const Value& value) { return is_sequence(value) || value.is(Type::kRange); }

Value repeat_sequence(const Value& sequence, std::int64_t count) {
  if (sequence.is(Type::kString)) return repeat(sequence.as_string(), count);
  Items items;
  for (; count > 0 && sequence.truthy(); --count) append(items, sequence);
  return Value::list(std::move(items), sequence.type());
}

bool contains(const Value& container, const Value& item) {
  if (container.is(Type::kString)) {
    return find_part(container.as_string(), item.as_string()) != std::string::npos;
  }
  const Items items = container.iterate();
  return std::ranges::find(items, item) != items.end();
}

std::optional<Value> loop_member(const Loop& loop, std::string_view name) {
  const auto index = static_cast<std::int64_t>(loop.index);
  const std::int64_t length = std::ssize(loop.items);
  if (name == "index") return index + 1;
  if (name == "index0") return index;
  if (name == "revindex") return length - index;
  if (name == "revindex0") return length - index - 1;
  if (name == "first") return index == 0;
  if (name == "last") return index == length - 1;
  if (name == "length") return length;
  if (name == "depth") return 1;
  if (name == "depth0") return 0;
  if (name == "previtem" && index > 0) return loop.items[index - 1];
  if (name == "nextitem" && index < length - 1) return loop.items[index + 1];
  return std::nullopt;
}

// The places from `first` up to `end`, or down to it, among `length`.
struct SlicePlaces {
  std::int64_t length, first, end, stride;

  bool reaches(std::int64_t place) const { return stride > 0 ? place < end : place > end; }
};

// Messages can be long, so a string is not made into a list of characters to be indexed.
std::string characters_at(std::string_view text, const SlicePlaces& places) {
  const bool forward = places.stride > 0;
  std::string result;
  std::int64_t place = forward ? 0 : places.length - 1;
  for (std::int64_t next = places.first; places.reaches(next); place += forward ? 1 : -1) {
    const std::string_view one = forward ? first_character(text) : last_character(text);
    text = text.substr(forward ? one.size() : 0, text.size() - one.size());
    if (place != next) continue;
    result += one;
    next += places.stride;
  }
  return result;
}

std::optional<Value> find_member(const Value& object, const Value& key) {
  if (object.is(Type::kDict)) {
    if (const Value* member = object.find(key)) return *member;
  } else if (object.is(Type::kNamespace) && key.is(Type::kString)) {
    charge_step(key.size());
    const Variables& members = object.as_namespace();
    if (const auto it = members.find(key.as_string()); it != members.end()) return it->second;
  } else if (object.is(Type::kLoop) && key.is(Type::kString)) {
    return loop_member(object.as_loop(), key.as_string());
  } else if (is_indexable(object) && key.is_integer()) {
    const std::int64_t length = object.length();
    const std::int64_t index = key.as_integer() + (key.as_integer() < 0 ? length : 0);
    if (index < 0 || index >= length) return std::nullopt;
    if (object.has_items()) return object.as_items()[index];
    return Value(characters_at(object.as_string(), {length, index, index + 1, 1}));
  }
  return std::nullopt;
}

SlicePlaces slice_places(std::int64_t length, const Value& start, const Value& stop,
                         const Value& step) {
  const std::int64_t stride =
      step.is(Type::kNone) ? 1 : std::clamp(step.as_integer(), -length - 1, length + 1);
  if (stride == 0) fail("a slice's step cannot be zero");
  const bool forward = stride > 0;
  const std::int64_t low = forward ? 0 : -1;
  const std::int64_t high = low + length;
  const auto bound = [&](const Value& given, std::int64_t fallback) {
    if (given.is(Type::kNone)) return fallback;
    return std::clamp(given.as_integer() + (given.as_integer() < 0 ? length : 0), low, high);
  };
  return {length, bound(start, forward ? low : high), bound(stop, forward ? high : low), stride};
}

}  // namespace

Value calculate(std::string_view symbol, const Value& a, const Value& b) {
  if (symbol == "~") return to_text(a) + to_text(b);
  if (a.is_number() && b.is_number()) return calculate_numbers(symbol, a, b);
  if (symbol == "+" && is_sequence(a) && a.type() == b.type()) {
    if (a.is(Type::kString)) return add_strings(a, b);
    Items items = a.as_items();
    append(items, b);
    return Value::list(std::move(items), a.type());
  }
  if (symbol == "*" && is_sequence(a) && b.is_integer()) return repeat_sequence(a, b.as_integer());
  if (symbol == "*" && is_sequence(b) && a.is_integer()) return repeat_sequence(b, a.as_integer());
  fail("cannot apply '", symbol, "' to ", a.describe(), " and ", b.describe());
}

Value negate(const Value& number) {
  return number.is_integer() ? calculate("-", 0, number) : -number.as_number();
}

bool less(const Value& a, const Value& b) {
  charge_items(1);
  if (a.is_integer() && b.is_integer()) return a.as_integer() < b.as_integer();
  if (a.is_number() && b.is_number()) return a.as_number() < b.as_number();
  if (!is_sequence(a) || a.type() != b.type()) {
    fail("cannot order ", a.describe(), " and ", b.describe());
  }
  if (a.is(Type::kString)) {
    charge_step(std::min(a.size(), b.size()));
    return a.as_string() < b.as_string();
  }
  const auto [left, right] = std::ranges::mismatch(a.as_items(), b.as_items());
  if (left == a.as_items().end() || right == b.as_items().end()) return a.length() < b.length();
  return less(*left, *right);
}

bool compare(std::string_view symbol, const Value& a, const Value& b) {
  if (symbol == "==") return a == b;
  if (symbol == "!=") return a != b;
  if (symbol == "in") return contains(b, a);
  if (symbol == "not in") return !contains(b, a);
  const bool strictly = symbol.starts_with('<') ? less(a, b) : less(b, a);
  return strictly || (symbol.ends_with('=') && a == b);
}

Value member_of(const Value& object, const Value& key) {
  if (object.is(Type::kUndefined)) fail("cannot read '", to_text(key), "' of ", object.describe());
  const std::optional<Value> member = find_member(object, key);
  return member ? *member : Value::undefined(to_text(key));
}

Value slice(const Value& object, const Value& start, const Value& stop, const Value& step) {
  if (!is_indexable(object)) fail("cannot slice ", object.describe());
  const SlicePlaces places = slice_places(object.length(), start, stop, step);
  if (object.is(Type::kString)) return characters_at(object.as_string(), places);
  Items items;
  for (std::int64_t i = places.first; places.reaches(i); i += places.stride) {
    items.push_back(object.as_items()[i]);
  }
  return Value::list(std::move(items), object.type());
}

}  // namespace nybble::text::jinja
