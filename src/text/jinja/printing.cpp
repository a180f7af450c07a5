#include "text/jinja/printing.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "text/jinja/operators.h"
#include "text/jinja/strings.h"
#include "text/unicode.h"

namespace nybble::text::jinja {
namespace {

std::string float_text(double number) {
  if (std::isnan(number)) return "nan";
  const double magnitude = std::abs(number);
  const bool is_fixed = magnitude == 0 || (magnitude >= 1e-4 && magnitude < 1e16);
  std::array<char, 32> buffer{};
  const auto written =
      std::to_chars(buffer.data(), buffer.data() + buffer.size(), number,
                    is_fixed ? std::chars_format::fixed : std::chars_format::scientific);
  const std::string text(buffer.data(), written.ptr);
  return is_fixed && text.find('.') == std::string::npos ? text + ".0" : text;
}

// Such as \x1b or \u00e9.
std::string hex_escape(char letter, int digits, char32_t code) {
  std::string text = {'\\', letter};
  while (digits-- > 0) text += "0123456789abcdef"[(code >> 4 * digits) & 0xF];
  return text;
}

// Quotes `text`. Each of `controls` is escaped by its letter; `spell` writes other characters.
template <class Spell>
std::string in_quotes(std::string_view text, char quote, std::string_view controls, Spell spell) {
  constexpr std::string_view kLetterOfControl = "abtnvfr";  // From '\a' to '\r'.
  charge_characters(text);
  std::string result(1, quote);
  for_each_character(text, [&](std::string_view character) {
    const char first = character.front();
    if (first == quote || first == '\\') {
      result += {'\\', first};
    } else if (controls.find(first) != std::string_view::npos) {
      result += {'\\', kLetterOfControl[first - '\a']};
    } else {
      result += spell(character, code_point(character));
    }
    check_size(result.size());
  });
  return result + quote;
}

std::string python_string(const std::string& text) {
  const auto has = [&](char c) { return text.find(c) != std::string::npos; };
  const char quote = has('\'') && !has('"') ? '"' : '\'';
  return in_quotes(text, quote, "\t\n\r", [](std::string_view character, char32_t code) {
    if (is_printable(character)) return std::string(character);
    if (code < 0x100) return hex_escape('x', 2, code);
    return code < 0x10000 ? hex_escape('u', 4, code) : hex_escape('U', 8, code);
  });
}

std::string json_string(const std::string& text, bool ensure_ascii) {
  return in_quotes(text, '"', "\b\t\n\f\r", [=](std::string_view character, char32_t code) {
    if (code >= ' ' && (code < 0x7F || !ensure_ascii)) return std::string(character);
    if (code < 0x10000) return hex_escape('u', 4, code);
    return hex_escape('u', 4, 0xD800 + ((code - 0x10000) >> 10)) +
           hex_escape('u', 4, 0xDC00 + (code & 0x3FF));
  });
}

// Python's `repr`, which is how a value looks inside a list.
std::string represent(const Value& value) {
  if (value.is(Type::kUndefined)) return "Undefined";
  if (value.is_markup()) return "Markup(" + python_string(value.as_string()) + ")";
  return value.is(Type::kString) ? python_string(value.as_string()) : to_text(value);
}

std::string container_text(const Value& value) {
  Items parts;
  if (value.is(Type::kDict)) {
    for (const auto& [key, member] : value.as_entries()) {
      parts.emplace_back(represent(key) + ": " + represent(member));
    }
    return "{" + join(parts, ", ") + "}";
  }
  for (const Value& item : value.as_items()) parts.emplace_back(represent(item));
  if (value.is(Type::kList)) return "[" + join(parts, ", ") + "]";
  return "(" + join(parts, ", ") + (parts.size() == 1 ? ",)" : ")");
}

std::string json_scalar(const Value& value) {
  if (value.is(Type::kNone)) return "null";
  if (value.is(Type::kBool)) return value.truthy() ? "true" : "false";
  if (!value.is_number()) fail("cannot write ", value.describe(), " as JSON");
  const double number = value.as_number();
  if (std::isinf(number)) return number > 0 ? "Infinity" : "-Infinity";
  return std::isnan(number) ? "NaN" : to_text(value);
}

// All levels write to one text, so that one limit holds for them together.
void append_json(std::string& text, const Value& value, const JsonOptions& options, int depth) {
  check_size(text.size());
  const bool is_dict = value.is(Type::kDict);
  if (!is_dict && !value.is_list_or_tuple()) {
    text += value.is(Type::kString) ? json_string(value.as_string(), options.ensure_ascii)
                                    : json_scalar(value);
    return;
  }

  Items members = value.iterate();
  if (is_dict && options.sort_keys) std::ranges::stable_sort(members, less);
  const auto new_line = [&](int level) {
    return options.indent && !members.empty() ? "\n" + repeat(*options.indent, level) : "";
  };
  const std::size_t start = text.size();
  text += is_dict ? '{' : '[';
  for (const Value& member : members) {
    if (&member != members.data()) text += options.item_separator;
    text += new_line(depth + 1);
    if (is_dict) {
      const std::string key = member.is(Type::kString) ? member.as_string() : json_scalar(member);
      text += json_string(key, options.ensure_ascii) + options.key_separator;
    }
    append_json(text, is_dict ? *value.find(member) : member, options, depth + 1);
  }
  charge_step(text.size() - start);
  text += new_line(depth) + (is_dict ? '}' : ']');
  check_size(text.size());
}

}  // namespace

std::string to_text(const Value& value) {
  switch (value.type()) {
    case Type::kUndefined:
      return "";
    case Type::kNone:
      return "None";
    case Type::kBool:
      return value.truthy() ? "True" : "False";
    case Type::kInteger:
      return std::to_string(value.as_integer());
    case Type::kFloat:
      return float_text(value.as_number());
    case Type::kString:
      charge_step(value.size());
      return value.as_string();
    case Type::kList:
    case Type::kTuple:
    case Type::kDict:
      return container_text(value);
    default:
      fail("unsupported: printing ", value.describe());
  }
}

std::string to_json(const Value& value, const JsonOptions& options) {
  std::string text;
  append_json(text, value, options, 0);
  return text;
}

}  // namespace nybble::text::jinja
