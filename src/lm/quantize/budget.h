#pragma once

#include <span>
#include <vector>

#include "core/integers.h"

namespace nybble {

/// One way to store a tensor.
struct Offer {
  Index bytes;
  double harm;
};

/// For each tensor, which of its offers to take, so that the harm in all is least and the bytes are
/// at most `budget`. That must cover the smallest offers.
std::vector<std::size_t> best_within(std::span<const std::vector<Offer>> offers, Index budget);

}  // namespace nybble
