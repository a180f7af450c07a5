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
  for (const BackendKind& kind : backend_kinds()) {
    if (wanted.substr(0, wanted.find(':')) != kind.name) continue;
    const Discovery& found = kind.discover();
    if (found.backends.empty())
      throw DeviceError(message("no device '", name, "': ", found.why_none));
    for (Backend* backend : found.backends) {
      if (backend->name() == wanted || message(backend->name(), ":0") == wanted) return *backend;
    }
  }
  throw DeviceError(message("no device '", name, "'; available: ",
                            join_names(devices(), [](Device device) { return device.name(); })));
}

}  // namespace

Device::Device() : backend_(&cpu_backend()) {}
Device::Device(std::string_view name) : backend_(&find_backend(name)) {}

std::string_view Device::name() const { return backend_->name(); }
std::string Device::description() const { return backend_->description(); }
bool Device::is_software() const { return backend_->is_software(); }
bool Device::holds(DType dtype) const { return backend_->holds(dtype); }

std::vector<Device> devices() {
  std::vector<Device> all;
  for (const BackendKind& kind : backend_kinds()) {
    for (Backend* backend : kind.discover().backends) all.emplace_back(*backend);
  }
  return all;
}

std::vector<MissingDevice> missing_devices() {
  std::vector<MissingDevice> missing;
  for (const BackendKind& kind : backend_kinds()) {
    const Discovery& found = kind.discover();
    if (found.backends.empty()) missing.push_back({std::string(kind.name), found.why_none});
  }
  return missing;
}

void synchronize(Device device) { device.backend().reach(device.backend().mark(), /*wait=*/true); }

std::ostream& operator<<(std::ostream& out, Device device) { return out << device.name(); }

}  // namespace nybble
