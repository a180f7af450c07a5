#include "nybble/device.h"

#include <ostream>

#include "backends/backend.h"
#include "core/ascii.h"
#include "core/message.h"
#include "nybble/error.h"

namespace nybble {
namespace {

Backend& find_backend(std::string_view name) {
  const std::string wanted = to_lower(trim(name));
  for (Backend* backend : backends()) {
    if (backend->name() == wanted) return *backend;
  }
  throw DeviceError(message("no device '", name, "'; available: ",
                            join_names(backends(), [](const Backend* b) { return b->name(); })));
}

}  // namespace

Device::Device() : backend_(&cpu_backend()) {}
Device::Device(std::string_view name) : backend_(&find_backend(name)) {}

std::string_view Device::name() const { return backend_->name(); }
std::string Device::description() const { return backend_->description(); }

std::vector<Device> devices() {
  std::vector<Device> all;
  for (Backend* backend : backends()) all.emplace_back(*backend);
  return all;
}

std::ostream& operator<<(std::ostream& out, Device device) { return out << device.name(); }

}  // namespace nybble
