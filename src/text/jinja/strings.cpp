#include "text/jinja/strings.h"

#include <algorithm>
#include <charconv>
#include <locale>
#include <sstream>

#include "text/unicode.h"

namespace nybble::text::jinja {
namespace {

void add_part(Items& parts, std::string_view part) {
  check_size(parts.size() * sizeof(Value));
  parts.emplace_back(part);
}

Items split_at_spaces(std::string_view text, std::int64_t limit) {
  charge_characters(text);
  Items words;
  for (text = strip(text, Side::kLeft); !text.empty(); --limit) {
    const std::string_view rest = limit == 0 ? "" : strip_left(text, std::not_fn(is_python_space));
    add_part(words, text.substr(0, text.size() - rest.size()));
    text = strip(rest, Side::kLeft);
  }
  return words;
}

std::string reversed(std::string_view text) {
  charge_characters(text);
  std::string result;
  for (; !text.empty(); text.remove_suffix(last_character(text).size())) {
    result += last_character(text);
  }
  return result;
}

bool is_line_break(std::string_view character) {
  const char32_t code = code_point(character);
  return (code >= '\n' && code <= '\r') || (code >= 0x1C && code <= 0x1E) || code == 0x85 ||
         code == 0x2028 || code == 0x2029;
}

}  // namespace

bool is_python_space(std::string_view character) {
  return is_space(character) || (character >= "\x1C" && character <= "\x1F");
}

std::string_view strip(std::string_view text, Side side, const Value& characters) {
  const auto strips = [&](std::string_view character) {
    charge_items(1);
    return characters.is(Type::kNone)
               ? is_python_space(character)
               : find_part(characters.as_string(), character) != std::string::npos;
  };
  if (side != Side::kRight) text = strip_left(text, strips);
  return side != Side::kLeft ? strip_right(text, strips) : text;
}

std::size_t find_part(std::string_view text, std::string_view part) {
  if (part.empty()) return 0;
  for (std::size_t from = 0;;) {
    const std::size_t at = text.find(part.front(), from);
    charge_step(std::min(at, text.size()) - from + part.size());
    if (at == std::string_view::npos || text.substr(at).starts_with(part)) return at;
    from = at + 1;
  }
}

Items split(std::string_view text, const Value& separator, std::int64_t limit) {
  limit = std::max<std::int64_t>(limit, -1);
  if (separator.is(Type::kNone)) return split_at_spaces(text, limit);
  const std::string& mark = separator.as_string();
  if (mark.empty()) fail("cannot split at an empty separator");
  Items parts;
  for (; limit != 0; --limit) {
    const std::size_t end = find_part(text, mark);
    if (end == std::string_view::npos) break;
    add_part(parts, text.substr(0, end));
    text.remove_prefix(end + mark.size());
  }
  add_part(parts, text);
  return parts;
}

Items split_from_right(std::string_view text, const Value& separator, std::int64_t limit) {
  const Value mirrored = separator.is(Type::kNone) ? separator : reversed(separator.as_string());
  Items parts = split(reversed(text), mirrored, limit);
  for (Value& part : parts) part = reversed(part.as_string());
  std::ranges::reverse(parts);
  return parts;
}

Items split_lines(std::string_view text) {
  charge_characters(text);
  Items lines;
  while (!text.empty()) {
    const std::string_view rest = strip_left(text, std::not_fn(is_line_break));
    add_part(lines, text.substr(0, text.size() - rest.size()));
    if (rest.empty()) break;
    text = rest.substr(rest.starts_with("\r\n") ? 2 : first_character(rest).size());
  }
  return lines;
}

std::string replace(std::string_view text, std::string_view old, std::string_view replacement,
                    std::int64_t limit) {
  std::string result;
  std::size_t next = find_part(text, old);
  for (std::int64_t done = 0; done != limit && next != std::string_view::npos; ++done) {
    charge_items(1);
    check_size(result.size() + next + replacement.size());
    result.append(text.substr(0, next)).append(replacement);
    text.remove_prefix(next + old.size());
    if (text.empty()) break;
    // An empty string is found before each character, and at the end.
    next = old.empty() ? first_character(text).size() : find_part(text, old);
  }
  return result.append(text);
}

std::string join(const Items& parts, std::string_view separator) {
  std::string result;
  for (const Value& part : parts) {
    if (&part != parts.data()) result += separator;
    result += part.as_string();
    check_size(result.size());
  }
  return result;
}

std::string repeat(std::string_view text, std::int64_t count) {
  if (count <= 0 || text.empty()) return "";
  check_size(static_cast<std::size_t>(count));  // So that the product cannot overflow.
  const std::size_t size = text.size() * static_cast<std::size_t>(count);
  check_size(size);
  charge_step(size);
  std::string result(text);
  result.reserve(size);
  while (result.size() < size) result.append(result, 0, size - result.size());
  return result;
}

std::string capitalize(std::string_view text) {
  if (text.empty()) return "";
  const std::string_view first = first_character(text);
  return uppercase(first) + lowercase(text.substr(first.size()));
}

std::string escape_html(std::string_view text) {
  constexpr std::pair<std::string_view, std::string_view> kEntities[] = {
      {"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"'", "&#39;"}, {"\"", "&#34;"}};
  std::string result(text);
  for (const auto& [character, entity] : kEntities) result = replace(result, character, entity, -1);
  return result;
}

std::optional<double> parse_float(std::string_view text) {
  charge_characters(text);
  std::istringstream in{std::string(text)};
  in.imbue(std::locale::classic());
  double number = 0;
  return (in >> number) && in.eof() ? std::optional(number) : std::nullopt;
}

std::optional<std::int64_t> parse_integer(std::string_view text, int base) {
  charge_characters(text);
  std::int64_t number = 0;
  const char* const last = text.data() + text.size();
  const auto [end, error] = std::from_chars(text.data(), last, number, base);
  return error == std::errc{} && end == last ? std::optional(number) : std::nullopt;
}

}  // namespace nybble::text::jinja
