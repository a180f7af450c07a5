#include "nybble/debug.h"

#include <map>
#include <mutex>
#include <string>

#include "nybble/autodiff.h"
#include "tensor/tensor_impl.h"

namespace nybble {
namespace {

struct KeptValues {
  std::mutex mutex;
  // Has an entry for each device whose debug option is on.
  std::map<const Backend*, std::map<std::string, Tensor, std::less<>>> by_device;
};

KeptValues& kept_values() {
  static auto* const kept = new KeptValues;  // Never destroyed: devices may be gone by then.
  return *kept;
}

}  // namespace

void set_debug(bool on, Device device) {
  KeptValues& kept = kept_values();
  const std::scoped_lock lock(kept.mutex);
  if (on) {
    kept.by_device.try_emplace(&device.backend());
  } else {
    kept.by_device.erase(&device.backend());
  }
}

Tensor named(const Tensor& x, std::string_view name) {
  KeptValues& kept = kept_values();
  const std::scoped_lock lock(kept.mutex);
  const auto values = kept.by_device.find(&x.device().backend());
  if (values != kept.by_device.end()) {
    const NoGrad unrecorded;
    Array copy = array_of(x.copy());
    copy.buffer->read_only = true;
    values->second[std::string(name)] = wrap(std::move(copy));
  }
  return x;
}

std::optional<Tensor> find_named(std::string_view name, Device device) {
  KeptValues& kept = kept_values();
  const std::scoped_lock lock(kept.mutex);
  const auto values = kept.by_device.find(&device.backend());
  if (values == kept.by_device.end()) return std::nullopt;
  const auto found = values->second.find(name);
  if (found == values->second.end()) return std::nullopt;
  return found->second.detach();
}

}  // namespace nybble
