// The methods of Python's strings and dicts, and of `loop`.

#include <algorithm>

#include "text/jinja/builtins.h"
#include "text/jinja/printing.h"
#include "text/jinja/strings.h"
#include "text/unicode.h"

namespace nybble::text::jinja {
namespace {

template <auto kFunction>
Value on_string(const Value& self, const Arguments& arguments) {
  arguments.expect_none();
  charge_characters(self.as_string());
  return kFunction(self.as_string());
}

template <Side kSide>
Value strip_side(const Value& self, const Arguments& arguments) {
  const auto [characters] = arguments.bind({{"chars", None{}}});
  return strip(self.as_string(), kSide, characters);
}

template <Side kSide>
Value has_affix(const Value& self, const Arguments& arguments) {
  const auto [affixes] = arguments.bind({{"affix"}});
  const std::string& text = self.as_string();
  return std::ranges::any_of(affixes.is(Type::kTuple) ? affixes.iterate() : Items{affixes},
                             [&](const Value& affix) {
                               charge_step(affix.size());
                               return kSide == Side::kLeft ? text.starts_with(affix.as_string())
                                                           : text.ends_with(affix.as_string());
                             });
}

template <auto kSplit>
Value split_with(const Value& self, const Arguments& arguments) {
  const auto [separator, limit] = arguments.bind({{"sep", None{}}, {"maxsplit", -1}});
  return Value::list(kSplit(self.as_string(), separator, limit.as_integer()));
}

Value lines(std::string_view text) { return Value::list(split_lines(text)); }

// Unlike the filter, this starts a word after anything that has no case, such as an apostrophe.
std::string title(std::string_view text) {
  std::string result;
  bool in_word = false;
  for_each_character(text, [&](std::string_view character) {
    result += in_word ? lowercase(character) : uppercase(character);
    in_word = lowercase(character) != uppercase(character);
  });
  return result;
}

Value replace_string(const Value& self, const Arguments& arguments) {
  const auto [old, replacement, count] = arguments.bind({{"old"}, {"new"}, {"count", -1}});
  return replace(self.as_string(), old.as_string(), replacement.as_string(), count.as_integer());
}

Value join_strings(const Value& self, const Arguments& arguments) {
  const auto [parts] = arguments.bind({{"iterable"}});
  return join(parts.iterate(), self.as_string());
}

Value find(const Value& self, const Arguments& arguments) {
  const auto [part] = arguments.bind({{"sub"}});
  const std::size_t offset = find_part(self.as_string(), part.as_string());
  return offset == std::string::npos ? -1 : Value(self.as_string().substr(0, offset)).length();
}

Value count(const Value& self, const Arguments& arguments) {
  const auto [part] = arguments.bind({{"sub"}});
  if (part.as_string().empty()) return self.length() + 1;
  return static_cast<std::int64_t>(split(self.as_string(), part, -1).size() - 1);
}

Value format(const Value& self, const Arguments& arguments) {
  const Items literals = split(self.as_string(), "{}", -1);
  if (literals.size() > arguments.positional.size() + 1) fail("'format' has too few arguments");
  std::string text;
  for (std::size_t i = 0; i < literals.size(); ++i) {
    const std::string& literal = literals[i].as_string();
    charge_characters(literal);
    if (literal.find_first_of("{}") != std::string::npos) {
      fail("unsupported: 'format' with a field other than {}");
    }
    if (i > 0) text += to_text(arguments.positional[i - 1]);
    text += literal;
    check_size(text.size());
  }
  return text;
}

constexpr NamedBuiltin kStringMethods[] = {
    {"capitalize", on_string<capitalize>},
    {"count", count},
    {"endswith", has_affix<Side::kRight>},
    {"find", find},
    {"format", format},
    {"join", join_strings},
    {"lower", on_string<lowercase>},
    {"lstrip", strip_side<Side::kLeft>},
    {"replace", replace_string},
    {"rsplit", split_with<split_from_right>},
    {"rstrip", strip_side<Side::kRight>},
    {"split", split_with<split>},
    {"splitlines", on_string<lines>},
    {"startswith", has_affix<Side::kLeft>},
    {"strip", strip_side<Side::kBoth>},
    {"title", on_string<title>},
    {"upper", on_string<uppercase>},
};

Value get(const Value& self, const Arguments& arguments) {
  const auto [key, fallback] = arguments.bind({{"key"}, {"default", None{}}});
  const Value* member = self.find(key);
  return member != nullptr ? *member : fallback;
}

Items values_of(const Value& dict) {
  Items values;
  for (const auto& entry : dict.as_entries()) values.push_back(entry.second);
  return values;
}

template <auto kItemsOf>
Value view(const Value& self, const Arguments& arguments) {
  arguments.expect_none();
  return Value::list(std::invoke(kItemsOf, self), Type::kView);
}

constexpr NamedBuiltin kDictMethods[] = {
    {"get", get},
    {"items", view<pairs_of>},
    {"keys", view<&Value::iterate>},
    {"values", view<values_of>},
};

Value cycle(const Value& self, const Arguments& arguments) {
  const Items& choices = arguments.positional;
  if (choices.empty() || !arguments.keywords.empty()) fail("'cycle' takes one or more values");
  return choices[self.as_loop().index % choices.size()];
}

}  // namespace

Items pairs_of(const Value& dict) {
  Items pairs;
  for (const auto& [key, value] : dict.as_entries()) {
    pairs.push_back(Value::list({key, value}, Type::kTuple));
  }
  return pairs;
}

Builtin find_method(const Value& self, std::string_view name) {
  if (self.is(Type::kString)) return find_builtin(kStringMethods, name);
  if (self.is(Type::kDict)) return find_builtin(kDictMethods, name);
  return self.is(Type::kLoop) && name == "cycle" ? cycle : nullptr;
}

}  // namespace nybble::text::jinja
