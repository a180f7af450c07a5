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

}  // namespace

void print_json(const nlohmann::ordered_json& object, bool ascii_only) {
  // A message may quote a path or a file's bytes that are not UTF-8.
  std::cout << object.dump(-1, ' ', ascii_only, nlohmann::json::error_handler_t::replace) << '\n';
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
  std::cerr << "nybble: " << type << ": " << text << '\n';
  if (json) print_json({{"error", {{"type", type}, {"message", text}}}});
}

std::string fixed(double value, int decimals) {
  std::ostringstream out;
  out << std::fixed << std::setprecision(decimals) << value;
  return out.str();
}

std::string megabytes(double bytes) { return fixed(bytes / 1e6, bytes < 1e7 ? 1 : 0) + " MB"; }

}  // namespace nybble::cli
