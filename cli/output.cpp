#include "output.h"

#include <iomanip>
#include <iostream>
#include <sstream>

#include <nlohmann/json.hpp>

#include "text.h"

namespace nybble::cli {

void print_json(const nlohmann::ordered_json& object) {
  // A message may quote a path or a file's bytes that are not UTF-8.
  const std::string text = object.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  // JSON by itself leaves DEL and the C1 controls raw.
  std::cout << escape_controls(text, "\\u00", "") << '\n';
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
