#include "support/targets.h"

#include <algorithm>
#include <cstdlib>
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
  std::string device_name(device.name());
  std::ranges::replace(device_name, ':', '_');
  return device == Device() ? device_name + "_" + std::string(nybble::name(isa)) : device_name;
}

std::ostream& operator<<(std::ostream& out, const Target& target) { return out << target.name(); }

std::vector<Target> cpu_targets() {
  const std::vector<Isa> isas = supported_isas();
  std::vector<Target> targets(isas.size());
  std::ranges::transform(isas, targets.begin(), [](Isa isa) { return Target{Device(), isa}; });
  return targets;
}

std::vector<Target> available_targets() {
  std::vector<Target> targets = cpu_targets();
  const Isa best = targets.back().isa;
  for (const Device device : devices()) {
    // A machine with a GPU may have a software driver too, listed after it.
    const bool is_spare = device.name().find(':') != std::string::npos;
    if (device.is_software() && (is_spare || std::getenv("NYBBLE_SKIP_SOFTWARE") != nullptr))
      continue;
    if (device != Device()) targets.push_back({device, best});
  }
  return targets;
}

std::vector<DType> held_dtypes(std::vector<DType> dtypes) {
  std::erase_if(dtypes, [](DType dtype) { return !target_device().holds(dtype); });
  return dtypes;
}

bool runs_full_sizes() {
  return !target_device().is_software() || std::getenv("NYBBLE_FULL_SIZES") != nullptr;
}

Device target_device() { return current_device(); }

ScopedTarget::ScopedTarget(const Target& target) : previous_{current_device(), active_isa()} {
  use(target);
}

ScopedTarget::~ScopedTarget() { use(previous_); }

}  // namespace nybble::testing
