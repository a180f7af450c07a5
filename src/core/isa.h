#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace nybble {

/// An instruction set that CPU kernels are compiled for. The last two are Arm's, where the
/// portable kernels use NEON.
enum class Isa : std::uint8_t { kPortable, kAvx2, kAvxVnni, kAvx512, kDotprod, kI8mm };

std::string_view name(Isa isa);

/// The instruction sets that this processor runs, from the least capable.
std::vector<Isa> supported_isas();

/// The instruction set of that name, in any letter case; the best one if `name` is empty.
/// @throws DeviceError if this processor does not run it.
Isa choose_isa(std::string_view name);

/// The instruction set in use: at first, what `choose_isa` makes of NYBBLE_ISA.
Isa active_isa();

/// For tests and benchmarks. No kernel may be running.
void set_active_isa(Isa isa);

}  // namespace nybble
