#include "support/targets.h"

#include <ostream>

namespace nybble::testing {
namespace {

Device& current_device() {
  static Device device;
  return device;
}

void use(const Target& target) {
  current_device() = target.device;
  set_active_isa(target.isa);
}

}  // namespace

std::string Target::name() const {
  const std::string device_name(device.name());
  return device == Device() ? device_name + "_" + std::string(nybble::name(isa)) : device_name;
}

std::ostream& operator<<(std::ostream& out, const Target& target) { return out << target.name(); }

std::vector<Target> available_targets() {
  const std::vector<Isa> isas = supported_isas();
  std::vector<Target> targets;
  for (const Device device : devices()) {
    for (const Isa isa : isas) {
      if (device == Device() || isa == isas.back()) targets.push_back({device, isa});
    }
  }
  return targets;
}

Device target_device() { return current_device(); }

ScopedTarget::ScopedTarget(const Target& target) : previous_{current_device(), active_isa()} {
  use(target);
}

ScopedTarget::~ScopedTarget() { use(previous_); }

}  // namespace nybble::testing
