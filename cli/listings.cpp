#include <iomanip>
#include <iostream>

#include <nlohmann/json.hpp>

#include "commands.h"
#include "output.h"

namespace nybble::cli {

void list_devices(bool json) {
  auto rows = nlohmann::ordered_json::array();
  for (const Device device : devices()) {
    const std::string description = device.description();
    rows.push_back({{"name", device.name()},
                    {"description", description},
                    {"is_software", device.is_software()}});
    if (!json) std::cout << std::left << std::setw(10) << device.name() << description << '\n';
  }
  auto missing = nlohmann::ordered_json::array();
  for (const auto& [name, reason] : missing_devices()) {
    missing.push_back({{"name", name}, {"reason", reason}});
    if (!json)
      std::cout << std::left << std::setw(10) << name << "not available: " << reason << '\n';
  }
  if (json) print_json({{"devices", rows}, {"missing", missing}});
}

void list_formats(bool json) {
  auto rows = nlohmann::ordered_json::array();
  if (!json) std::cout << "name         bits  description\n";
  for (const Format format : formats()) {
    rows.push_back({{"name", format.name()},
                    {"bits_per_value", format.bits_per_value()},
                    {"block_size", format.block_size()},
                    {"options", format.options()},
                    {"description", format.description()}});
    if (!json) {
      std::cout << std::left << std::setw(13) << format.name() << std::setw(6)
                << fixed(format.bits_per_value(), 2) << format.description() << '\n';
    }
  }
  if (json) print_json({{"formats", rows}});
}

}  // namespace nybble::cli
