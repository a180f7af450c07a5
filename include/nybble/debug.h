#pragma once

#include <optional>
#include <string_view>

#include "nybble/tensor.h"

// Keeps intermediate values by name, so that two devices or versions can be compared step by step.
namespace nybble {

/// Turns a device's debug option on or off. Turning it off forgets what was kept.
void set_debug(bool on, Device device = {});

/// Returns `x`. If its device's debug option is on, also keeps a copy of its values under `name`,
/// in place of any earlier one. A symbol has no values, so its name then holds none.
Tensor named(const Tensor& x, std::string_view name);

/// The read-only values kept under `name`, if any.
std::optional<Tensor> find_named(std::string_view name, Device device = {});

}  // namespace nybble
