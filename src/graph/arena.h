#pragma once

#include <span>
#include <vector>

#include "core/integers.h"

namespace nybble {

/// Memory that is needed from step `first` to step `last`, both included.
struct Lifetime {
  Index bytes = 0;
  Index first = 0;
  Index last = 0;
};

struct ArenaPlan {
  std::vector<Index> offsets;  ///< For each lifetime, a multiple of kArenaAlignment.
  Index bytes = 0;
  Index peak_live_bytes = 0;
};

inline constexpr Index kArenaAlignment = 64;

/// Places the lifetimes so that two share memory only if they share no step.
/// @throws MemoryError if their sizes overflow.
ArenaPlan plan_arena(std::span<const Lifetime> lifetimes);

}  // namespace nybble
