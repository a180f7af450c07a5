// Devices, threads and the command line.

#include <nanobind/stl/map.h>

#include "binder.h"
#include "command_line.h"

namespace nybble::python {

struct DeviceInfo;
NYBBLE_TYPE_NAME(DeviceInfo, "nybble._records.DeviceInfo");

namespace {

Py<DeviceInfo> device_info(const Py<Device>& name) {
  const Device device = Call("device_info")(name);
  return {from_package("_records", "DeviceInfo")(device.name(), lenient_text(device.description()),
                                                 device.is_software())};
}

}  // namespace

void bind_runtime(Binder& bind) {
  const auto device = "device"_a = "cpu";
  bind.function("_version", version, "");
  bind.function(
      "devices",
      [] {
        std::vector<std::string_view> names;
        for (const Device found : devices()) names.push_back(found.name());
        return names;
      },
      "The names of the devices that this machine can use, the CPU first.");
  bind.function(
      "missing_devices",
      [] {
        std::map<std::string, std::string, std::less<>> reasons;
        for (const auto& [name, reason] : missing_devices()) reasons[name] = reason;
        return reasons;
      },
      "For each kind of device that this machine cannot use, the reason.");
  bind.module.def("device_info", device_info, "What a device is, and which dtypes it holds.",
                  device);
  bind.module.def("_device_holds",
                  adapt("holds", +[](Device chosen, DType dtype) { return chosen.holds(dtype); }));
  bind.function("synchronize", synchronize,
                "Waits until a device has finished the operations called so far, but for those "
                "that a Stream still holds.\n\nOnly timing needs it, since reading a value waits.",
                "device"_a);
  bind.function(
      "set_threads",
      [](Index count) {
        if (count != static_cast<int>(count))
          throw ValueError("set_threads: got " + std::to_string(count) + "; expected 0 to 1024");
        set_threads(static_cast<int>(count));
      },
      "Sets how many threads CPU kernels use; 0 restores the default. No result depends on it.",
      "count"_a);
  bind.function("threads", threads, "How many threads CPU kernels use.");

  bind.function("set_debug", set_debug, "Turns on or off the keeping of `named` values.", "on"_a,
                device);
  bind.function(
      "named", [](const Tensor& x, const std::string& name) { return named(x, name); },
      "Returns `x`. After `set_debug`, also keeps a copy of it under `name`.", "x"_a, "name"_a);
  bind.function(
      "find_named", [](const std::string& name, Device chosen) { return find_named(name, chosen); },
      "The values kept under `name`, or None.", "name"_a, device);

  bind.function(
      "_run_command",
      [](const std::vector<std::filesystem::path>& arguments) {
        return cli::run({arguments.begin(), arguments.end()});
      },
      "");
}

}  // namespace nybble::python
