#include "text.h"

#include <sstream>

#include <nlohmann/json.hpp>

namespace nybble::cli {

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  const std::size_t first = text.find_first_not_of(kSpace);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kSpace) + 1 - first);
}

std::string lowered(std::string text) {
  for (char& c : text) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return text;
}

std::vector<std::string> comma_separated(const std::string& list) {
  std::vector<std::string> entries;
  std::istringstream parts(list);
  for (std::string part; std::getline(parts, part, ',');) {
    if (!trimmed(part).empty()) entries.emplace_back(trimmed(part));
  }
  return entries;
}

std::string as_utf8(std::string_view text) {
  using nlohmann::ordered_json;
  const std::string quoted =
      ordered_json(text).dump(-1, ' ', false, ordered_json::error_handler_t::replace);
  return ordered_json::parse(quoted).get<std::string>();
}

std::string escape_controls(std::string_view text, std::string_view prefix, std::string_view kept) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  const auto byte = [text](std::size_t at) { return static_cast<unsigned char>(text[at]); };
  std::string escaped;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const bool is_c1 = byte(i) == 0xC2 && i + 1 < text.size() && byte(i + 1) / 32 == 4;
    const unsigned code = byte(is_c1 ? ++i : i);
    if (is_c1 || code == 0x7F || (code < 0x20 && kept.find(text[i]) == std::string_view::npos)) {
      escaped.append(prefix).append({kDigits[code / 16], kDigits[code % 16]});
    } else {
      escaped += text[i];
    }
  }
  return escaped;
}

std::string printable(std::string_view text) {
  std::string valid = as_utf8(text);  // To some terminals, a lone byte is a control too.
  std::erase(valid, '\r');
  return escape_controls(valid, "\\x", "\n\t");
}

std::string displayable(std::string_view text) {
  std::string line;
  for (const char c : escape_controls(as_utf8(text), "\\x", "\n")) {
    if (c == '\n') {
      line += "\\n";
    } else {
      line += c;
    }
  }
  return line;
}

}  // namespace nybble::cli
