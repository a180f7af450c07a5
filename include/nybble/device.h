#pragma once

#include <iosfwd>
#include <string>
#include <string_view>
#include <vector>

#include "nybble/dtype.h"

namespace nybble {

class Backend;

/// Where a tensor lives and its operations run. The default is the CPU.
class Device {
 public:
  Device();
  /// Finds a device by name, in any letter case: "cpu", "webgpu" for the best adapter, "cuda" for
  /// CUDA's first GPU, or "webgpu:1", "cuda:1" and so on for the others.
  /// @throws DeviceError, saying why, if there is none.
  Device(std::string_view name);
  Device(const char* name) : Device(std::string_view(name)) {}
  Device(const std::string& name) : Device(std::string_view(name)) {}
  explicit Device(Backend& backend) : backend_(&backend) {}

  std::string_view name() const;
  /// The hardware and the kernels in use, for people.
  std::string description() const;
  /// Whether it is a GPU that a driver imitates on the CPU: right in its results, but slow.
  bool is_software() const;
  /// Whether it has tensors of that dtype.
  bool holds(DType dtype) const;

  /// The implementation, which is private to the library.
  Backend& backend() const { return *backend_; }

  friend bool operator==(Device a, Device b) { return a.backend_ == b.backend_; }

 private:
  Backend* backend_;
};

/// Every device that this machine can use, the CPU first.
std::vector<Device> devices();

/// A kind of device that this machine cannot use.
struct MissingDevice {
  std::string name;
  std::string reason;
};

std::vector<MissingDevice> missing_devices();

/// Waits until `device` has finished the operations called so far, but for those that a Stream
/// still holds. Only timing needs it, since reading a value waits too.
/// @throws DeviceError if the device has been lost.
void synchronize(Device device);

/// Sets how many threads CPU kernels use. No result depends on it. 0 restores the default: the
/// variable NYBBLE_THREADS, or else the cores that affinity and the container's quota allow.
/// @throws ValueError unless `count` is 0 to 1024.
void set_threads(int count);
int threads();

std::ostream& operator<<(std::ostream& out, Device device);

}  // namespace nybble
