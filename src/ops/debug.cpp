#include "nybble/debug.h"

#include <map>
#include <mutex>
#include <string>

#include "nybble/autodiff.h"
#include "tensor/launch.h"
#include "tensor/tensor_impl.h"

namespace nybble {
namespace {

struct KeptValues {
  std::mutex mutex;
  // Has an entry for each device whose debug option is on. A symbol's values are undefined.
  std::map<const Backend*, std::map<std::string, Tensor, std::less<>>> by_device;
};

KeptValues& kept_values() {
  static auto* const kept = new KeptValues;  // Never destroyed: devices may be gone by then.
  return *kept;
}

// Read-only. Neither a graph nor a recomputation learns that `x` was read, so debugging changes
// nothing about them.
Tensor unnoticed_copy(const Tensor& x) {
  const NoGrad unrecorded;
  const ScopedRoute uncaptured({.stream = thread_route().stream});
  Tensor copy = wrap(array_of(x)).copy();
  for_each_part(array_of(copy), [](const Array& part) { part.buffer->read_only = true; });
  return copy;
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
  const Backend* backend = &x.device().backend();
  KeptValues& kept = kept_values();
  std::unique_lock lock(kept.mutex);
  if (!kept.by_device.contains(backend)) return x;
  lock.unlock();  // Copying may wait for a stream.
  Tensor copy = is_symbolic(array_of(x)) ? Tensor() : unnoticed_copy(x);
  lock.lock();
  if (const auto values = kept.by_device.find(backend); values != kept.by_device.end())
    values->second[std::string(name)] = std::move(copy);
  return x;
}

std::optional<Tensor> find_named(std::string_view name, Device device) {
  KeptValues& kept = kept_values();
  const std::scoped_lock lock(kept.mutex);
  const auto values = kept.by_device.find(&device.backend());
  if (values == kept.by_device.end()) return std::nullopt;
  const auto found = values->second.find(name);
  if (found == values->second.end() || !found->second.defined()) return std::nullopt;
  return found->second.detach();
}

}  // namespace nybble
