#pragma once

#include "backends/cpu/isa/dotprod/signed_dots.h"

namespace nybble::cpu::dotprod {

template <class Sums, Index kRows, Index kVectors>
using TileDots = LaneTile<Sums, kRows, kVectors>;

}  // namespace nybble::cpu::dotprod
