#pragma once

#include <span>
#include <string>

#include "lm/measure/windows.h"
#include "lm/outline.h"

namespace nybble {

/// Says about how much memory it takes to calibrate `model` on `windows`, or on its own text if
/// there are none, for an output of `output_bytes`.
std::string memory_notice(const Outline& model, std::span<const Window> windows, Index output_bytes,
                          bool has_budget);

}  // namespace nybble
