#pragma once

#include <iosfwd>
#include <string>
#include <string_view>
#include <vector>

namespace nybble {

class Backend;

/// Where a tensor lives and its operations run. The default is the CPU.
class Device {
 public:
  Device();
  /// Finds a device by name, in any letter case.
  /// @throws DeviceError, listing the available devices, if there is none.
  Device(std::string_view name);
  Device(const char* name) : Device(std::string_view(name)) {}
  Device(const std::string& name) : Device(std::string_view(name)) {}
  explicit Device(Backend& backend) : backend_(&backend) {}

  std::string_view name() const;
  /// The hardware and the kernels in use, for people.
  std::string description() const;

  /// The implementation, which is private to the library.
  Backend& backend() const { return *backend_; }

  friend bool operator==(Device a, Device b) { return a.backend_ == b.backend_; }

 private:
  Backend* backend_;
};

/// Every device that this machine can use, the CPU first.
std::vector<Device> devices();

/// Sets how many threads CPU kernels use. No result depends on it. 0 restores the default: the
/// variable NYBBLE_THREADS, or else the cores that affinity and the container's quota allow.
/// @throws ValueError unless `count` is 0 to 1024.
void set_threads(int count);
int threads();

std::ostream& operator<<(std::ostream& out, Device device);

}  // namespace nybble
