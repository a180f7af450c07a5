#include "output.h"

#include <iomanip>
#include <iostream>
#include <new>
#include <sstream>

#include <nlohmann/json.hpp>

#include "nybble/hub.h"

namespace nybble::cli {
namespace {

template <class Type>
bool is(const std::exception& error) {
  return dynamic_cast<const Type*>(&error) != nullptr;
}

// `text` with each control character but a line feed or tab as `prefix` and two hex digits.
std::string escape_controls(std::string_view text, std::string_view prefix) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string escaped;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const auto byte = [&](std::size_t at) { return static_cast<unsigned char>(text[at]); };
    const bool is_c1 = byte(i) == 0xC2 && i + 1 < text.size() && byte(i + 1) / 32 == 4;
    const unsigned code = byte(is_c1 ? ++i : i);
    if (is_c1 || code == 0x7F || (code < 0x20 && code != '\n' && code != '\t')) {
      escaped.append(prefix).append({kDigits[code / 16], kDigits[code % 16]});
    } else {
      escaped += text[i];
    }
  }
  return escaped;
}

}  // namespace

void print_json(const nlohmann::ordered_json& object) {
  // A message may quote a path or a file's bytes that are not UTF-8.
  const std::string text = object.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  // JSON by itself leaves DEL and the C1 controls raw.
  std::cout << escape_controls(text, "\\u00") << '\n';
}

std::string as_utf8(std::string_view text) {
  using Json = nlohmann::ordered_json;
  const std::string quoted = Json(text).dump(-1, ' ', false, Json::error_handler_t::replace);
  return Json::parse(quoted).get<std::string>();
}

std::string printable(std::string_view text) {
  std::string kept = as_utf8(text);  // To some terminals, a lone byte is a control too.
  std::erase(kept, '\r');
  return escape_controls(kept, "\\x");
}

std::string_view error_type(const std::exception& error) {
  constexpr struct {
    bool (*matches)(const std::exception&);
    std::string_view name;
  } kMostDerivedFirst[] = {
      {is<ModelNotFound>, "ModelNotFound"},
      {is<HubUnreachable>, "HubUnreachable"},
      {is<IoError>, "IoError"},
      {is<FormatError>, "FormatError"},
      {is<IndexError>, "IndexError"},
      {is<ShapeError>, "ShapeError"},
      {is<DTypeError>, "DTypeError"},
      {is<ValueError>, "ValueError"},
      {is<MemoryError>, "MemoryError"},
      {is<std::bad_alloc>, "MemoryError"},
      {is<DeviceError>, "DeviceError"},
  };
  for (const auto& type : kMostDerivedFirst) {
    if (type.matches(error)) return type.name;
  }
  return "Error";
}

void report_error(std::string_view type, std::string_view text, bool json) {
  std::cerr << "nybble: " << type << ": " << printable(text) << '\n';
  if (json) print_json({{"error", {{"type", type}, {"message", text}}}});
}

std::string fixed(double value, int decimals) {
  std::ostringstream out;
  out << std::fixed << std::setprecision(decimals) << value;
  return out.str();
}

std::string megabytes(double bytes) { return fixed(bytes / 1e6, bytes < 1e7 ? 1 : 0) + " MB"; }

}  // namespace nybble::cli
