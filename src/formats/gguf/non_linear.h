#pragma once

#include <array>
#include <cstdint>

namespace nybble::gguf {

/// The levels that IQ4's codes stand for, denser near zero.
inline constexpr std::array<std::int8_t, 16> kNonLinear = {
    -127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};

}  // namespace nybble::gguf
