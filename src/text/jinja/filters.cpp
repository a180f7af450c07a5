#include <algorithm>
#include <cmath>

#include "text/jinja/builtins.h"
#include "text/jinja/operators.h"
#include "text/jinja/printing.h"
#include "text/jinja/strings.h"
#include "text/unicode.h"

namespace nybble::text::jinja {
namespace {

// Adapts a function of the value, or of its text, to a filter that takes no arguments.
template <auto kFunction>
Value plain(const Value& self, const Arguments& arguments) {
  arguments.expect_none();
  return std::invoke(kFunction, self);
}

template <auto kFunction>
Value on_text(const Value& self, const Arguments& arguments) {
  arguments.expect_none();
  std::string text = to_text(self);
  charge_characters(text);
  return kFunction(std::move(text));
}

// Scalars.

Value absolute(const Value& number) {
  if (!number.is_integer()) return std::abs(number.as_number());
  return number.as_integer() < 0 ? negate(number) : number.as_integer();
}

Value or_default(const Value& self, const Arguments& arguments) {
  const auto [fallback, if_false] = arguments.bind({{"default_value", ""}, {"boolean", false}});
  return self.is(Type::kUndefined) || (if_false.truthy() && !self.truthy()) ? fallback : self;
}

std::optional<double> number_in(const Value& value) {
  if (value.is(Type::kString)) return parse_float(strip(value.as_string(), Side::kBoth));
  if (value.is_number() || value.is(Type::kUndefined)) return value.as_number();
  return std::nullopt;
}

Value to_float(const Value& self, const Arguments& arguments) {
  const auto [fallback] = arguments.bind({{"default", 0.0}});
  const std::optional<double> number = number_in(self);
  return number ? *number : fallback;
}

Value to_integer(const Value& self, const Arguments& arguments) {
  const auto [fallback] = arguments.bind({{"default", 0}});
  if (self.is_integer()) return self.as_integer();
  if (self.is(Type::kString)) {
    if (const auto exact = parse_integer(strip(self.as_string(), Side::kBoth))) return *exact;
  }
  const std::optional<double> number = number_in(self);
  if (!number) return fallback;
  if (!(std::abs(*number) < 0x1p63)) fail(*number, " does not fit in 64 bits");
  return static_cast<std::int64_t>(*number);
}

// Text.

Value as_text(const Value& self) { return self.is(Type::kString) ? self : to_text(self); }

Value escape(const Value& self) {
  return self.is_markup() ? self : Value::markup(escape_html(to_text(self)));
}

std::string title(std::string_view text) {
  const auto separates = [](std::string_view character) {
    return is_python_space(character) || character.find_first_of("-({[<") == 0;
  };
  std::string result;
  bool starts_word = true;
  for_each_character(text, [&](std::string_view character) {
    result += starts_word ? uppercase(character) : lowercase(character);
    starts_word = separates(character);
  });
  return result;
}

Value trim(const Value& self, const Arguments& arguments) {
  const auto [characters] = arguments.bind({{"chars", None{}}});
  return strip(to_text(self), Side::kBoth, characters);
}

Value replace_text(const Value& self, const Arguments& arguments) {
  const auto [old, replacement, count] = arguments.bind({{"old"}, {"new"}, {"count", -1}});
  return replace(to_text(self), to_text(old), to_text(replacement), count.as_integer());
}

// An indentation is given as itself or as a number of spaces.
std::string indentation(const Value& width) {
  return width.is(Type::kString) ? width.as_string() : repeat(" ", width.as_integer());
}

Value indent(const Value& self, const Arguments& arguments) {
  const auto [width, first, blank] =
      arguments.bind({{"width", 4}, {"first", false}, {"blank", false}});
  const std::string prefix = indentation(width);
  std::string text;
  const Items lines = split_lines(self.as_string() + "\n");
  for (const Value& line : lines) {
    const bool is_first = &line == lines.data();
    if (!is_first) text += '\n';
    if (is_first ? first.truthy() : blank.truthy() || line.truthy()) text += prefix;
    text += line.as_string();
    check_size(text.size());
  }
  return text;
}

// transformers replaces Jinja's own filter, which sorts keys and escapes HTML, with json.dumps.
Value tojson(const Value& self, const Arguments& arguments) {
  const auto [ensure_ascii, width, separators, sort_keys] = arguments.bind(
      {{"ensure_ascii", false}, {"indent", None{}}, {"separators", None{}}, {"sort_keys", false}});
  JsonOptions options{.ensure_ascii = ensure_ascii.truthy(), .sort_keys = sort_keys.truthy()};
  if (!width.is(Type::kNone)) {
    options.indent = indentation(width);
    options.item_separator = ",";
  }
  if (!separators.is(Type::kNone)) {
    options.item_separator = member_of(separators, 0).as_string();
    options.key_separator = member_of(separators, 1).as_string();
  }
  return to_json(self, options);
}

// Sequences.

Value generator(Items items) { return Value::list(std::move(items), Type::kGenerator); }

// Follows a path such as "function.name" or "parts.0". A path of none is the item itself.
Value attribute_of(Value item, const Value& path) {
  if (path.is(Type::kNone)) return item;
  for (const Value& part : split(to_text(path), ".", -1)) {
    const std::optional<std::int64_t> index = parse_integer(part.as_string());
    item = member_of(item, index ? *index : part);
  }
  return item;
}

// What an item is sorted or compared by.
struct SortKey {
  Value case_sensitive;
  Value attribute;

  Value operator()(const Value& item) const {
    Value key = attribute_of(item, attribute);
    if (!key.is(Type::kString) || case_sensitive.truthy()) return key;
    charge_characters(key.as_string());
    return lowercase(key.as_string());
  }
};

SortKey bind_sort_key(const Arguments& arguments) {
  const auto [cased, attribute] =
      arguments.bind({{"case_sensitive", false}, {"attribute", None{}}});
  return {cased, attribute};
}

Value sorted(Items items, const SortKey& key, bool descending) {
  std::ranges::stable_sort(items, [&](const Value& a, const Value& b) {
    return descending ? less(key(b), key(a)) : less(key(a), key(b));
  });
  return Value::list(std::move(items));
}

Value sort(const Value& self, const Arguments& arguments) {
  const auto [descending, cased, attribute] =
      arguments.bind({{"reverse", false}, {"case_sensitive", false}, {"attribute", None{}}});
  return sorted(self.iterate(), {cased, attribute}, descending.truthy());
}

Value dictsort(const Value& self, const Arguments& arguments) {
  const auto [cased, by, descending] =
      arguments.bind({{"case_sensitive", false}, {"by", "key"}, {"reverse", false}});
  if (by != "key" && by != "value") fail("'dictsort' sorts by 'key' or 'value'");
  return sorted(pairs_of(self), {cased, by == "key" ? 0 : 1}, descending.truthy());
}

template <bool kLargest>
Value extreme(const Value& self, const Arguments& arguments) {
  const SortKey key = bind_sort_key(arguments);
  const Items items = self.iterate();
  if (items.empty()) return {};
  return kLargest ? std::ranges::max(items, less, key) : std::ranges::min(items, less, key);
}

Value unique(const Value& self, const Arguments& arguments) {
  const SortKey key = bind_sort_key(arguments);
  Items items;
  Items keys;
  for (const Value& item : self.iterate()) {
    if (std::ranges::find(keys, key(item)) != keys.end()) continue;
    keys.push_back(key(item));
    items.push_back(item);
  }
  return generator(std::move(items));
}

Value first(const Value& self) { return member_of(Value::list(self.iterate()), 0); }
Value last(const Value& self) { return member_of(Value::list(self.iterate()), -1); }
Value to_list(const Value& self) { return Value::list(self.iterate()); }

Value to_pairs(const Value& self) {
  return generator(self.is(Type::kUndefined) ? Items{} : pairs_of(self));
}

Value reverse(const Value& self) {
  const Value reversed = slice(self.is(Type::kString) ? self : to_list(self), None{}, None{}, -1);
  // Jinja makes a list only of what Python cannot walk backwards.
  const bool is_lazy = !self.is(Type::kString) && !self.is(Type::kGenerator);
  return is_lazy ? generator(reversed.as_items()) : reversed;
}

Value join_items(const Value& self, const Arguments& arguments) {
  const auto [separator, attribute] = arguments.bind({{"d", ""}, {"attribute", None{}}});
  Items parts = self.iterate();
  for (Value& part : parts) part = as_text(attribute_of(part, attribute));
  return join(parts, to_text(separator));
}

Value sum(const Value& self, const Arguments& arguments) {
  const auto [attribute, start] = arguments.bind({{"attribute", None{}}, {"start", 0}});
  Value total = start;
  for (const Value& item : self.iterate()) {
    total = calculate("+", total, attribute_of(item, attribute));
  }
  return total;
}

// Removes the first positional argument; the rest go on to another filter or test.
Value take_first(Arguments& arguments) {
  if (arguments.positional.empty()) fail("'", arguments.callee, "' needs another argument");
  Value taken = arguments.positional.front();
  arguments.positional.erase(arguments.positional.begin());
  return taken;
}

// `map` and `select` take any false value, such as none, as an empty list.
Items items_if_any(const Value& self) { return self.truthy() ? self.iterate() : Items{}; }

Value map(const Value& self, const Arguments& arguments) {
  Items items = items_if_any(self);
  if (arguments.positional.empty()) {
    const auto [attribute, fallback] = arguments.bind({{"attribute"}, {"default", None{}}});
    for (Value& item : items) {
      item = attribute_of(item, attribute);
      if (item.is(Type::kUndefined) && !fallback.is(Type::kNone)) item = fallback;
    }
    return generator(std::move(items));
  }
  Arguments rest = arguments;
  const Value name = take_first(rest);
  if (name == "map") fail("unsupported: 'map' of 'map'");
  const Builtin filter = filter_named(name.as_string());
  std::size_t size = 0;
  for (Value& item : items) {
    item = filter(item, rest);
    check_size(size += item.size());
  }
  return generator(std::move(items));
}

template <bool kKeeps, bool kByAttribute>
Value select(const Value& self, const Arguments& arguments) {
  Arguments rest = arguments;
  const Value attribute = kByAttribute ? take_first(rest) : None{};
  const Builtin test = rest.positional.empty() ? nullptr : test_named(take_first(rest).as_string());
  Items items = items_if_any(self);
  std::erase_if(items, [&](const Value& item) {
    const Value subject = attribute_of(item, attribute);
    return (test != nullptr ? test(subject, rest) : subject).truthy() != kKeeps;
  });
  return generator(std::move(items));
}

constexpr NamedBuiltin kFilters[] = {
    {"abs", plain<absolute>},
    {"capitalize", on_text<capitalize>},
    {"count", plain<&Value::length>},
    {"d", or_default},
    {"default", or_default},
    {"dictsort", dictsort},
    {"e", plain<escape>},
    {"escape", plain<escape>},
    {"first", plain<first>},
    {"float", to_float},
    {"indent", indent},
    {"int", to_integer},
    {"items", plain<to_pairs>},
    {"join", join_items},
    {"last", plain<last>},
    {"length", plain<&Value::length>},
    {"list", plain<to_list>},
    {"lower", on_text<lowercase>},
    {"map", map},
    {"max", extreme<true>},
    {"min", extreme<false>},
    {"reject", select<false, false>},
    {"rejectattr", select<false, true>},
    {"replace", replace_text},
    {"reverse", plain<reverse>},
    {"safe", on_text<Value::markup>},
    {"select", select<true, false>},
    {"selectattr", select<true, true>},
    {"sort", sort},
    {"string", plain<as_text>},
    {"sum", sum},
    {"title", on_text<title>},
    {"tojson", tojson},
    {"trim", trim},
    {"unique", unique},
    {"upper", on_text<uppercase>},
};

}  // namespace

Builtin filter_named(std::string_view name) {
  const Builtin filter = find_builtin(kFilters, name);
  if (filter == nullptr) fail("unsupported filter '", name, "'");
  return filter;
}

}  // namespace nybble::text::jinja
